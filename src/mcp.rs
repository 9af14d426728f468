//! MCP on stdio. This is the only module that knows rmcp, and the only asynchronous one: each call runs on a thread.

use crate::investigate::client::ClientLink;
use crate::os;
use crate::tools::{self, Effect, PROMPTS, Server};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, Implementation, ListPromptsResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, Prompt, PromptArgument, PromptMessage, Role, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use std::io::{BufRead, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, mpsc, oneshot};

const MAX_CALLS: usize = 256;
/// rmcp refuses a longer line. We pass it on in pieces, so as not to hold it all.
const MAX_LINE_BYTES: u64 = 16 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// A client that sends its last requests and closes at once still gets the quick replies.
const LAST_REPLIES: Duration = Duration::from_millis(100);

struct Handler {
    server: Arc<Server>,
    calls: Arc<Semaphore>,
}

fn describe(tool: &tools::Tool) -> Tool {
    // Only what differs from the protocol's defaults, which assume the worst.
    let annotations = match tool.effect {
        Effect::Reads => Some(ToolAnnotations::new().read_only(true).open_world(false)),
        Effect::Arranges => Some(ToolAnnotations::new().destructive(false).open_world(false)),
        Effect::Ends => Some(ToolAnnotations::new().open_world(false)),
        Effect::Runs => Some(ToolAnnotations::new().destructive(true)),
    };
    let mut described = Tool::new(tool.name.as_str(), tool.about, Arc::new(tool.schema()));
    described.annotations = annotations;
    described
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_prompts().build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::instructions(&self.server.tools))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.server.tools.iter().map(|tool| describe(tool)).collect()))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let program =
            || PromptArgument::new("program").with_description("The program, with its arguments").with_required(false);
        Ok(ListPromptsResult::with_all_items(
            PROMPTS.iter().map(|prompt| Prompt::new(prompt.name, Some(prompt.about), Some(vec![program()]))).collect(),
        ))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let prompt = PROMPTS
            .iter()
            .find(|prompt| prompt.name == request.name)
            .ok_or_else(|| ErrorData::invalid_params("there is no such prompt", None))?;
        let program = request
            .arguments
            .as_ref()
            .and_then(|arguments| arguments.get("program")?.as_str())
            .filter(|program| !program.is_empty());
        let text = prompt.text(program.unwrap_or("the program"), &self.server.tools);
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).with_description(prompt.about).into())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Before any await, so that pipelined calls keep their order.
        let admitted = self
            .server
            .admit(&request.name, request.arguments.unwrap_or_default())
            .map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        let failed = |why: String| ErrorData::internal_error(why, None);
        let permit = self
            .calls
            .clone()
            .try_acquire_owned()
            .map_err(|_| failed(format!("{MAX_CALLS} calls are in progress; wait for their replies")))?;
        let server = self.server.clone();
        let client = Arc::new(ClientLink::default());
        let own_client = client.clone();
        let (done, mut reply) = oneshot::channel();
        let work = move || {
            let _permit = permit;
            // Nobody is listening if the call was cancelled.
            let _ = done.send(server.run(admitted, &own_client));
        };
        tokio::task::spawn_blocking(work);

        let start = Instant::now();
        let token = context.meta.get_progress_token();
        let reply = loop {
            tokio::select! {
                biased;
                reply = &mut reply => break reply.map_err(|_| failed("the call failed unexpectedly".into()))?,
                () = context.ct.cancelled() => {
                    client.cancel();
                    return Err(failed("cancelled".into()));
                }
                () = tokio::time::sleep(PROGRESS_INTERVAL) => {}
            }
            if let Some(token) = token.clone() {
                let message = client.progress().to_string();
                let seconds = (start.elapsed().as_secs_f64() * 10.0).round() / 10.0;
                let _ = context
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token, seconds).with_message(message))
                    .await;
            }
        };
        let content = vec![ContentBlock::text(reply.text)];
        Ok(if reply.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }
}

/// Mends what clients send and rmcp would refuse or leave unanswered: invalid UTF-8, a lone surrogate, and null
/// arguments.
pub fn mend(line: Vec<u8>) -> Vec<u8> {
    let mut line =
        String::from_utf8(line).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    if line.contains("\\ud") || line.contains("\\uD") {
        let escapes = regex::Regex::new(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)");
        let mended = |found: &regex::Captures<'_>| {
            if found.get(1).is_some() { "\u{fffd}".to_owned() } else { found[0].to_owned() }
        };
        if let Ok(escapes) = escapes {
            line = escapes.replace_all(&line, mended).into_owned();
        }
    }
    if line.contains("null")
        && let Ok(mut message) = serde_json::from_str::<serde_json::Value>(&line)
        && let Some(arguments) = message.pointer_mut("/params/arguments").filter(|arguments| arguments.is_null())
    {
        *arguments = serde_json::json!({});
        line = format!("{message}\n");
    }
    line.into_bytes()
}

/// Reads stdin on a thread of its own, which unlike tokio's does not hold the process up at exit.
fn read_requests(lines: &mpsc::Sender<Vec<u8>>) {
    let mut stdin = std::io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if !stdin.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0)
            || lines.blocking_send(mend(line)).is_err()
        {
            return;
        }
    }
}

/// Serves until the end of input or a signal. rmcp would wait five seconds for running calls; clients give us less.
pub fn serve(server: &Arc<Server>) -> std::io::Result<()> {
    // One thread, since on several rmcp starts pipelined calls out of order.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .thread_name("call")
        .thread_stack_size(8 << 20)
        .enable_all()
        .build()?;
    let (sender, mut lines) = mpsc::channel(4);
    std::thread::Builder::new().name("stdin".into()).spawn(move || read_requests(&sender))?;
    let handler = Handler { server: server.clone(), calls: Arc::new(Semaphore::new(MAX_CALLS)) };
    runtime.block_on(async {
        let (mut requests, input) = tokio::io::duplex(64 << 10);
        let forward = async {
            while let Some(line) = lines.recv().await {
                let _ = requests.write_all(&line).await;
            }
            let _ = requests.shutdown().await;
            tokio::time::sleep(LAST_REPLIES).await;
        };
        let service = async {
            match handler.serve((input, tokio::io::stdout())).await {
                Ok(running) => drop(running.waiting().await),
                Err(error) => tracing::info!("the client did not open a session: {error}"),
            }
        };
        tokio::select! { () = service => {}, () = forward => {}, () = os::termination() => {} }
    });
    server.shut_down();
    runtime.shutdown_background();
    Ok(())
}
