//! Eigen's matrices. They are shown row by row, in whichever order they are stored.

use super::grid::{Dimension, strided};
use super::printer::Printer;
use super::sequence::{Arrangement, Sequence, SequenceKind};
use super::subject::{MAX_LENGTH, Miss, Reading, Subject, integer, known, require};
use super::view::{Description, View, entry_type, map_entry};
use crate::model::Damage;
use crate::values::reader::{Read, Reader, Value};

const DYNAMIC: i128 = -1;
const ROW_MAJOR: i128 = 1;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["Eigen::Matrix", "Eigen::Array", "Eigen::Map", "Eigen::Ref"], dense),
    Printer::new(&["Eigen::Block", "Eigen::VectorBlock", "Eigen::Transpose"], dense),
    Printer::new(&["Eigen::SparseMatrix"], sparse_matrix),
    Printer::new(&["Eigen::SparseVector"], sparse_vector),
];

struct DenseMatrix {
    first: Value,
    rows: Dimension,
    columns: Dimension,
    /// By its type, and not just for now.
    has_one_row: bool,
    has_one_column: bool,
}

fn dense(matrix: &Subject<'_>) -> Reading<View> {
    let DenseMatrix { first, rows, columns, has_one_row, has_one_column } = dense_matrix(matrix)?;
    let (description, dimensions) = match (has_one_row, has_one_column) {
        (_, true) => (Description::default(), vec![rows]),
        (true, _) => (Description::default(), vec![columns]),
        _ => (Description::saying(format!("{}x{}", rows.length, columns.length)), vec![rows, columns]),
    };
    let elements = Some(strided(matrix.reader, first, &dimensions)?);
    Ok(with_shape(Description { elements, ..description }, rows.length, columns.length).into())
}

fn with_shape(description: Description, rows: u64, columns: u64) -> Description {
    description
        .with_accessor("rows", integer(rows.into()))
        .with_accessor("cols", integer(columns.into()))
        .with_accessor("size", integer(i128::from(rows).wrapping_mul(columns.into())))
}

fn dense_matrix(matrix: &Subject<'_>) -> Reading<DenseMatrix> {
    let _nested = matrix.reader.descend()?;
    match matrix.record.plain_name().split('<').next().unwrap_or_default() {
        "Eigen::Matrix" | "Eigen::Array" => owned(matrix),
        "Eigen::Map" | "Eigen::Ref" => mapped(matrix),
        "Eigen::Block" | "Eigen::VectorBlock" => {
            let whole = nested(matrix, "m_xpr")?;
            borrowed(matrix, whole.rows.stride, whole.columns.stride)
        }
        "Eigen::Transpose" => {
            let DenseMatrix { first, rows, columns, has_one_row, has_one_column } = nested(matrix, "m_matrix")?;
            Ok(DenseMatrix {
                first,
                rows: columns,
                columns: rows,
                has_one_row: has_one_column,
                has_one_column: has_one_row,
            })
        }
        _ => Err(Miss::UnknownLayout),
    }
}

fn nested(expression: &Subject<'_>, member: &str) -> Reading<DenseMatrix> {
    expression.inside(&expression.reader.without_reference(expression.member(member)?)?, dense_matrix)
}

fn is_row_major(matrix: &Subject<'_>) -> Reading<bool> {
    Ok(matrix.spelt_number(3)? & ROW_MAJOR != 0)
}

fn owned(matrix: &Subject<'_>) -> Reading<DenseMatrix> {
    let extent = |argument: usize, member: &str| match matrix.spelt_number(argument)? {
        DYNAMIC => matrix.number(member),
        fixed => Ok(fixed as u64),
    };
    let (rows, columns) = (extent(1, "m_storage.m_rows")?, extent(2, "m_storage.m_cols")?);
    let first = match matrix.member("m_storage.m_data.array") {
        Ok(array) => array.part(known(array.ty.target())?, 0),
        Err(_) => matrix.target("m_storage.m_data")?,
    };
    let (down, across) = if is_row_major(matrix)? { (columns, 1) } else { (1, rows) };
    Ok(DenseMatrix {
        first,
        rows: Dimension { length: rows, stride: down as i64 },
        columns: Dimension { length: columns, stride: across as i64 },
        has_one_row: matrix.spelt_number(1)? == 1,
        has_one_column: matrix.spelt_number(2)? == 1,
    })
}

/// A number that is in its type unless it is dynamic, and whether it is in its type.
fn variable(matrix: &Subject<'_>, path: &str) -> Reading<(i64, bool)> {
    matrix.inside(&matrix.member(path)?, |variable| match variable.spelt_number(1)? {
        DYNAMIC => Ok((variable.signed("m_value")? as i64, false)),
        fixed => Ok((fixed as i64, true)),
    })
}

fn borrowed(matrix: &Subject<'_>, down: i64, across: i64) -> Reading<DenseMatrix> {
    let (rows, columns) = (variable(matrix, "m_rows")?, variable(matrix, "m_cols")?);
    Ok(DenseMatrix {
        first: matrix.target("m_data")?,
        rows: Dimension { length: rows.0 as u64, stride: down },
        columns: Dimension { length: columns.0 as u64, stride: across },
        has_one_row: rows == (1, true),
        has_one_column: columns == (1, true),
    })
}

/// A stride whose type says 0 is the one that leaves no gaps.
fn mapped(map: &Subject<'_>) -> Reading<DenseMatrix> {
    let is_row_major = map.inside(&Value::from_bytes(map.argument(0)?, &[]), is_row_major)?;
    let inner = match variable(map, "m_stride.m_inner")? {
        (0, true) => 1,
        (stride, _) => stride,
    };
    let outer = match variable(map, "m_stride.m_outer")? {
        (0, true) => variable(map, if is_row_major { "m_cols" } else { "m_rows" })?.0.wrapping_mul(inner),
        (stride, _) => stride,
    };
    if is_row_major { borrowed(map, outer, inner) } else { borrowed(map, inner, outer) }
}

fn nth(first: &Value, index: u64) -> Value {
    first.part(first.ty.clone(), index.wrapping_mul(first.ty.size()))
}

/// The stored elements of each column, or of each row, lie together.
#[derive(Clone)]
struct SparseLines {
    starts: Value,
    /// `None` if each line reaches to the start of the next.
    lengths: Option<Value>,
}

impl SparseLines {
    fn line(&self, reader: &Reader<'_>, index: u64) -> Read<std::ops::Range<u64>> {
        reader.check_time()?;
        let start = reader.unsigned(&nth(&self.starts, index))?;
        Ok(match &self.lengths {
            Some(lengths) => start..start.wrapping_add(reader.unsigned(&nth(lengths, index))?),
            None => start..reader.unsigned(&nth(&self.starts, index + 1))?,
        })
    }
}

fn sparse_matrix(matrix: &Subject<'_>) -> Reading<View> {
    let (outer, inner) = (matrix.number("m_outerSize")?, matrix.number("m_innerSize")?);
    require(outer.max(inner) < MAX_LENGTH, Damage::AbsurdSize)?;
    let is_row_major = matrix.spelt_number(1)? & ROW_MAJOR != 0;
    let (values, indices) = (matrix.target("m_data.m_values")?, matrix.target("m_data.m_indices")?);
    let lengths = Some(matrix.target("m_innerNonZeros")?).filter(|lengths| lengths.address() != Some(0));
    let lines = SparseLines { starts: matrix.target("m_outerIndex")?, lengths };
    let length = match lines.lengths {
        None if outer > 0 => Some(lines.line(matrix.reader, outer - 1)?.end),
        _ => None,
    };
    let (mut lines_begun, mut places) = (0, 0..0);
    let arrangement = Arrangement::walked(move |reader| {
        while places.is_empty() && lines_begun < outer {
            places = lines.line(reader, lines_begun)?;
            lines_begun += 1;
        }
        let Some(place) = places.next() else { return Ok(None) };
        let (line, along) = (integer((lines_begun - 1).into()), nth(&indices, place));
        let key = View::Tuple(if is_row_major { vec![line, along] } else { vec![along, line] });
        Ok(Some(map_entry(key.called("std::tuple"), nth(&values, place))))
    });
    let (rows, columns) = if is_row_major { (outer, inner) } else { (inner, outer) };
    Ok(sparse(rows, columns, length, arrangement))
}

fn sparse_vector(vector: &Subject<'_>) -> Reading<View> {
    let (values, indices) = (vector.target("m_data.m_values")?, vector.target("m_data.m_indices")?);
    let (length, stored) = (vector.number("m_size")?, vector.number("m_data.m_size")?);
    require(stored <= length && length < MAX_LENGTH, Damage::AbsurdSize)?;
    let (rows, columns) = if vector.spelt_number(1)? & ROW_MAJOR != 0 { (1, length) } else { (length, 1) };
    let entries = Arrangement::indexed(move |_, place| Ok(map_entry(nth(&indices, place), nth(&values, place))));
    Ok(sparse(rows, columns, Some(stored), entries))
}

fn sparse(rows: u64, columns: u64, length: Option<u64>, arrangement: Arrangement) -> View {
    let elements = Some(Sequence { length, element: entry_type(), arrangement, kind: SequenceKind::Map });
    let mut description = Description { elements, ..Description::saying(format!("{rows}x{columns} sparse")) };
    if let Some(stored) = length {
        description = description.with_accessor("nonZeros", integer(stored.into()));
    }
    with_shape(description, rows, columns).into()
}
