//! Reads the notation of a whole object.

/// Each leaf of `shown`, with an expression for it from `path`.
pub fn leaves(path: &str, shown: &str, found: &mut Vec<(String, String)>) {
    let open = if shown.starts_with('"') { None } else { shown.find(['{', '"']) };
    let (prefix, rest) = match open {
        Some(open) => shown.split_at(open),
        None if shown.starts_with(['"', '<']) || shown.ends_with('>') => ("", shown),
        None => shown.rsplit_once(' ').unwrap_or(("", shown)),
    };
    if prefix.contains("raw members") {
        return;
    }
    let mut path = path.to_owned();
    for _ in prefix.split(' ').filter(|word| *word == "optional" || word.ends_with("_ptr")) {
        path = format!("(*{path})");
    }
    let Some(inside) = rest.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
        found.push((path, rest.to_owned()));
        return;
    };
    for (index, item) in items(inside).into_iter().enumerate().filter(|(_, item)| !item.starts_with("...")) {
        let labelled = item.split_once('=').filter(|(label, _)| *label != "size" && !label.contains([' ', '{', '"']));
        match labelled {
            Some((key, value)) if key.starts_with('[') => leaves(&format!("{path}{key}"), value, found),
            Some((name, value)) => leaves(&format!("{path}.{name}"), value, found),
            None if item.starts_with("union ") => leaves(&path, item, found),
            None => leaves(&format!("{path}[{index}]"), item, found),
        }
    }
}

/// The programs' strings have no commas or braces.
fn items(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (at, c) in list.char_indices() {
        match c {
            '{' => depth += 1,
            '}' => depth -= 1,
            ',' if depth == 0 => {
                items.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(list[start..].trim());
    items
}
