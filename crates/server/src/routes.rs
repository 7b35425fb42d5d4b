//! The table of routes, and the router made from it.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on, post};
use axum::{Json, Router};
use http::Method;
use http::request::Parts;
use runward_engine::Item;
use runward_protocol::{
    ACTIONS, ActionDef, Allow, AnswerApproval, Approval, ApprovalList, AwaitChange, ConsoleLink,
    CreateConsoleLink, CreateSession, EnvChanges, FindInOutput, GrantAccess, GrantList, Granted,
    Health, ImageInfo, ImageList, OutputMatches, Overview, PeekChanges, PolicyRules, PublishPort,
    PublishedPort, PullImage, ReadOutput, ReadTimeline, Record, Ruling, SessionEnv, SessionInfo,
    SessionList, Shutdown, SnapshotInfo, SnapshotList, Stream, TerminalScreen, Timeline, Undo,
};
use schemars::SchemaGenerator;
use serde_json::{Map, Value};

use crate::app::App;
use crate::gate::Endpoint;
use crate::handlers::{
    actions, files, jobs, mcp, metrics, origins, output, oversight, service, sessions, tokens,
    tools, unmatched,
};
use crate::route::{Reply, RequestBody, Route, action_path};
use crate::runners::{polling, socket};
use crate::tokens::Pass;
use crate::{CreateToken, CreatedToken, TokenInfo, TokenList, console, link, openapi};

const GET: Method = Method::GET;
const POST: Method = Method::POST;
const PUT: Method = Method::PUT;
const DELETE: Method = Method::DELETE;

/// All that a console's credential can do. Nothing here starts a job, or reads a file that no action has touched.
const FOR_CONSOLE: [&str; 17] = [
    "get_overview",
    "get_timeline",
    "watch_job",
    "peek_output",
    "find_in_output",
    "get_screen",
    "peek_changes",
    "undo_as_owner",
    "revoke_grant",
    "sign_out",
    "get_record",
    "get_stdout",
    "get_stderr",
    "stop_job",
    "answer_approval",
    "allow_host",
    "publish_port",
];

fn table() -> impl Iterator<Item = Route> {
    let actions = ACTIONS.iter().map(action_route);
    actions
        .chain(session_routes())
        .chain(file_routes())
        .chain(origin_routes())
        .chain(oversight_routes())
        .chain(job_routes())
        .chain(token_routes())
        .chain(console_routes())
        .chain(service_routes())
        .map(|route| match FOR_CONSOLE.contains(&route.operation_id) {
            true => route.admits(Pass::Credential),
            false => route,
        })
}

fn action_route(def: &'static ActionDef) -> Route {
    let handler = move |call| actions::act(call, def);
    let reply = Reply::Observation(def.observation);
    let route = Route::new((POST, &action_path(def)), handler, reply)
        .named(def.name, def.description)
        .body(RequestBody::Fields(Box::new(|| def.input_schema())));
    if def.is_job { route.starts_job() } else { route }
}

fn session_routes() -> Vec<Route> {
    const ALL: &str = "/api/v1/sessions";
    const ONE: &str = "/api/v1/sessions/{session_id}";
    let (env, actions, hold) =
        (&format!("{ONE}/env"), &format!("{ONE}/actions"), &format!("{ONE}/hold"));
    vec![
        Route::new((POST, ALL), sessions::create, Reply::json::<SessionInfo>())
            .named(
                "create_session",
                "Make a session, with a scratch workspace unless one is named.",
            )
            .fields::<CreateSession>(),
        Route::new((GET, ALL), sessions::list, Reply::json::<SessionList>())
            .named("list_sessions", "List the sessions that the caller may see.")
            .query::<sessions::ListQuery>(),
        Route::new((GET, ONE), sessions::get, Reply::json::<SessionInfo>())
            .named("get_session", "Inspect a session."),
        Route::new((DELETE, ONE), sessions::destroy, Reply::json::<SessionInfo>())
            .named("destroy_session", "End a session and all of its processes."),
        Route::new((GET, env), sessions::env, Reply::json::<SessionEnv>())
            .named("get_env", "Read a session's variables."),
        Route::new((POST, env), sessions::merge_env, Reply::json::<SessionEnv>())
            .named("merge_env", "Set a session's variables, or with null unset them.")
            .body(RequestBody::Json(SchemaGenerator::subschema_for::<EnvChanges>)),
        Route::new((GET, actions), sessions::actions, Reply::json::<sessions::ActionNames>())
            .named("list_session_actions", "Name the actions that can work in a session."),
        Route::new((GET, hold), sessions::hold, Reply::Held).named(
            "hold_session",
            "Keep a session from expiring for as long as this request is open.",
        ),
        Route::new((POST, &format!("{ONE}/allow")), sessions::allow, Reply::json::<SessionInfo>())
            .named(
                "allow_host",
                "Open a host or paths to a session, or to its project. Owner only.",
            )
            .fields::<Allow>(),
        Route::new(
            (POST, &format!("{ONE}/publish")),
            sessions::publish,
            Reply::json::<PublishedPort>(),
        )
        .named("publish_port", "Open a session's port on the server's loopback. Owner only.")
        .fields::<PublishPort>(),
        Route::new((POST, &format!("{ONE}/grant")), sessions::grant, Reply::json::<SessionInfo>())
            .named("grant_access", "Lend a session the SSH agent, or a git credential. Owner only.")
            .fields::<GrantAccess>(),
    ]
}

fn file_routes() -> Vec<Route> {
    const FILE: &str = "/api/v1/sessions/{session_id}/files/{path}";
    const WORKSPACE: &str = "/api/v1/sessions/{session_id}/tar";
    const DIRECTORY: &str = "/api/v1/sessions/{session_id}/tar/{path}";
    let get = |path, item| Route::new((GET, path), move |call| files::get(call, item), Reply::File);
    let put = |path, item| {
        Route::new(
            (PUT, path),
            move |call| files::put(call, item),
            Reply::Observation("file_written"),
        )
        .body(RequestBody::Bytes)
    };
    vec![
        get(FILE, Item::File as fn(_) -> _).named("get_file", "Download a file."),
        put(FILE, Item::File as fn(_) -> _)
            .named("put_file", "Create or replace a file with the raw body."),
        get(WORKSPACE, files::directory)
            .named("get_workspace", "Download the workspace as a tar stream."),
        put(WORKSPACE, files::directory)
            .named("put_workspace", "Unpack a tar stream into the workspace."),
        get(DIRECTORY, files::directory)
            .named("get_directory", "Download a directory as a tar stream."),
        put(DIRECTORY, files::directory)
            .named("put_directory", "Unpack a tar stream into a directory."),
        Route::new((DELETE, FILE), files::delete, Reply::json::<Map<String, Value>>())
            .named("delete_file", "Delete a file."),
    ]
}

fn origin_routes() -> Vec<Route> {
    const TAKE: &str = "/api/v1/sessions/{session_id}/snapshots";
    const SNAPSHOT: &str = "/api/v1/snapshots/{snapshot_id}";
    const IMAGES: &str = "/api/v1/images";
    vec![
        Route::new((POST, TAKE), origins::take_snapshot, Reply::json::<SnapshotInfo>())
            .named("take_snapshot", "Keep a scratch session's files, home and environment."),
        Route::new((GET, "/api/v1/snapshots"), origins::snapshots, Reply::json::<SnapshotList>())
            .named("list_snapshots", "List the snapshots that the caller may see."),
        Route::new((DELETE, SNAPSHOT), origins::delete_snapshot, Reply::json::<SnapshotInfo>())
            .named(
                "delete_snapshot",
                "Delete a snapshot. The sessions that started from it go on.",
            ),
        Route::new((GET, IMAGES), origins::images, Reply::json::<ImageList>())
            .named("list_images", "List the caller's images, and how far each pull has got.")
            .query::<origins::ImagesQuery>(),
        Route::new((POST, IMAGES), origins::pull, Reply::json::<ImageInfo>())
            .named("pull_image", "Fetch and unpack an image, or what its tag now stands for.")
            .fields::<PullImage>(),
        Route::new((DELETE, IMAGES), origins::prune, Reply::json::<ImageList>())
            .named(
                "prune_images",
                "Remove the images that nothing needs, and list them. Owner only.",
            )
            .query::<origins::ImagesQuery>(),
    ]
}

fn oversight_routes() -> Vec<Route> {
    const APPROVAL: &str = "/api/v1/approvals/{approval_id}";
    const CHECK: &str = "/api/v1/sessions/{session_id}/check_policy";
    vec![
        Route::new((GET, "/api/v1/approvals"), oversight::approvals, Reply::json::<ApprovalList>())
            .named("list_approvals", "List the approvals that wait, oldest first. Owner only."),
        Route::new((GET, APPROVAL), oversight::approval, Reply::json::<Approval>())
            .named("get_approval", "Inspect an approval, or wait for its answer. Owner only.")
            .query::<oversight::ApprovalQuery>(),
        Route::new((POST, APPROVAL), oversight::answer, Reply::json::<Approval>())
            .named("answer_approval", "Answer an approval, which runs nothing yet. Owner only.")
            .fields::<AnswerApproval>(),
        Route::new((GET, "/api/v1/grants"), oversight::grants, Reply::json::<GrantList>())
            .named("list_grants", "List all that the owner has granted. Owner only."),
        Route::new(
            (DELETE, "/api/v1/grants/{grant_id}"),
            oversight::revoke,
            Reply::json::<Granted>(),
        )
        .named("revoke_grant", "Take a grant back, or close a published port. Owner only."),
        Route::new((GET, "/api/v1/records/{id}"), oversight::record, Reply::json::<Record>())
            .named("get_record", "Get the record of a job or of another action."),
        Route::new((GET, "/api/v1/policy"), oversight::policy, Reply::json::<PolicyRules>())
            .named("get_policy", "List the policy's rules, in the order that they are tried."),
        Route::new((POST, CHECK), oversight::check_policy, Reply::json::<Ruling>())
            .named("check_policy", "Say what the policy makes of a shell line, and run nothing.")
            .body(RequestBody::Fields(Box::new(|| oversight::checked_action().input_schema()))),
    ]
}

fn token_routes() -> Vec<Route> {
    const ALL: &str = "/api/v1/tokens";
    vec![
        Route::new((POST, ALL), tokens::create, Reply::json::<CreatedToken>())
            .named("create_token", "Make a token for a tenant or a runner. Owner only.")
            .fields::<CreateToken>(),
        Route::new((GET, ALL), tokens::list, Reply::json::<TokenList>())
            .named("list_tokens", "List the tokens that were made. Owner only."),
        Route::new(
            (DELETE, &format!("{ALL}/{{name}}")),
            tokens::revoke,
            Reply::json::<TokenInfo>(),
        )
        .named("revoke_token", "Revoke a token, and end its open calls. Owner only."),
    ]
}

fn job_routes() -> Vec<Route> {
    const JOB: &str = "/api/v1/jobs/{job_id}";
    let download = |stream: Stream| {
        let path = format!("{JOB}/{}", stream.as_str());
        Route::new((GET, &path), move |call| output::download(call, stream), Reply::Download)
            .query::<output::DownloadQuery>()
    };
    vec![
        Route::new((GET, JOB), jobs::get, Reply::Observation("shell_output"))
            .named("get_job", "Get a job's present state and output, without waiting.")
            .query::<jobs::JobQuery>(),
        download(Stream::Stdout).named("get_stdout", "Download or follow a job's raw stdout."),
        download(Stream::Stderr).named("get_stderr", "Download or follow a job's raw stderr."),
        Route::new((GET, &format!("{JOB}/events")), jobs::events, Reply::Events)
            .named("get_events", "Follow a job's output and state as server-sent events.")
            .query::<jobs::EventsQuery>(),
        Route::new((POST, &format!("{JOB}/tether")), jobs::tether, Reply::Held).named(
            "tether_job",
            "Stay open until a job is over, and stop the job if the caller goes first.",
        ),
        Route::new((POST, &format!("{JOB}/stdin")), jobs::stdin, Reply::json::<jobs::StdinState>())
            .named("write_stdin", "Send raw bytes to a job that has keep_stdin or pty.")
            .query::<jobs::StdinQuery>()
            .body(RequestBody::Bytes),
    ]
}

fn console_routes() -> Vec<Route> {
    use console::handlers::{
        SignedIn, changes, find, job, link, output, overview, screen, sign_in, sign_out, timeline,
        undo,
    };
    let at = |name: &str| format!("/api/v1/console/{name}");
    vec![
        Route::new((POST, &at("links")), link, Reply::json::<ConsoleLink>())
            .named("create_console_link", "Make a link that opens the console once. Owner only.")
            .fields::<CreateConsoleLink>(),
        Route::new((POST, &at("sign_in")), sign_in, Reply::json::<SignedIn>())
            .named("sign_in", "Trade a link's secret, sent as the bearer token, for a credential.")
            .admits(Pass::Link),
        Route::new((POST, &at("sign_out")), sign_out, Reply::json::<Map<String, Value>>())
            .named("sign_out", "End the console credential that this is sent with."),
        Route::new((POST, &at("overview")), overview, Reply::json::<Overview>())
            .named("get_overview", "Wait for news of sessions, runners or approvals. Owner only.")
            .fields::<AwaitChange>(),
        Route::new((POST, &at("timeline")), timeline, Reply::json::<Timeline>())
            .named("get_timeline", "Search jobs, file actions and refusals. Owner only.")
            .fields::<ReadTimeline>(),
        Route::new((POST, &at("jobs/{job_id}")), job, Reply::Observation("shell_output"))
            .named("watch_job", "Wait for a job to change, and leave no record. Owner only.")
            .fields::<AwaitChange>(),
        Route::new((POST, &at("output")), output, Reply::Observation("output_content"))
            .named("peek_output", "Read a job's output, and leave no record. Owner only.")
            .fields::<ReadOutput>(),
        Route::new((POST, &at("find")), find, Reply::json::<OutputMatches>())
            .named("find_in_output", "Find where a job's output has some text. Owner only.")
            .fields::<FindInOutput>(),
        Route::new((GET, &at("jobs/{job_id}/screen")), screen, Reply::json::<TerminalScreen>())
            .named(
                "get_screen",
                "Get a terminal's screen with its colours and cursor. Owner only.",
            ),
        Route::new(
            (POST, &at("sessions/{session_id}/changes")),
            changes,
            Reply::Observation("change_list"),
        )
        .named(
            "peek_changes",
            "List a live or ended session's changes, and leave no record. Owner only.",
        )
        .fields::<PeekChanges>(),
        Route::new((POST, &at("sessions/{session_id}/undo")), undo, Reply::Observation("undone"))
            .named(
                "undo_as_owner",
                "Undo changes in a live or ended session's workspace. Owner only.",
            )
            .fields::<Undo>(),
    ]
}

fn service_routes() -> Vec<Route> {
    type Object = Map<String, Value>;
    vec![
        Route::new((POST, "/"), actions::run_command, Reply::json::<actions::CommandResult>())
            .named("run_command", "Run one program in the default session, and wait for its end.")
            .fields::<actions::Command>()
            .starts_job(),
        Route::new((GET, "/api/v1/tools"), tools::list, Reply::json::<Vec<tools::Tool>>())
            .named("list_tools", "Get the actions as function-calling definitions.")
            .query::<tools::ToolsQuery>(),
        Route::new((POST, "/api/v1/shutdown"), service::shutdown, Reply::json::<Object>())
            .named("shutdown", "Stop the server. Owner only.")
            .fields::<Shutdown>(),
        Route::new((GET, "/metrics"), metrics::get, Reply::Metrics)
            .named("get_metrics", "Read the figures of all tenants together. Owner only."),
        Route::public("/health", service::health, Reply::json::<Health>())
            .named("get_health", "Check that the server is alive."),
        Route::public("/openapi.json", description, Reply::json::<Object>())
            .named("get_openapi", "Get this description."),
    ]
}

/// This handler is here because it reads the table that lists it.
fn description(app: &App, request: &Parts) -> Response {
    Json(openapi::describe(table(), &app.origins.base_url(request))).into_response()
}

pub fn router(app: &Arc<App>) -> Router {
    let mut router = Router::new();
    for route in table() {
        let method = MethodFilter::try_from(route.method).expect("the table has standard methods");
        // A file's path may hold slashes, which OpenAPI has no way to write.
        let pattern = route.path.replace("{path}", "{*path}");
        router = router.route(&pattern, on(method, route.endpoint.into_handler(app)));
    }
    // These are not in the table, since OpenAPI has nothing to say about them.
    let any_query = |mut endpoint: Endpoint| {
        endpoint.takes_query = true;
        endpoint.into_handler(app)
    };
    for path in ["/console", "/console/", "/console/{file}"] {
        router = router.route(path, get(Endpoint::public(console::files::serve).into_handler(app)));
    }
    router
        .route(link::SOCKET_PATH, get(Endpoint::for_runners(socket::open).into_handler(app)))
        .route(link::JOIN_PATH, post(Endpoint::for_runners(polling::join).into_handler(app)))
        .route(link::SEND_PATH, post(Endpoint::for_runners(polling::send).into_handler(app)))
        .route(link::RECEIVE_PATH, post(Endpoint::for_runners(polling::receive).into_handler(app)))
        .method_not_allowed_fallback(any_query(Endpoint::new(unmatched::method)))
        .route("/mcp", any(any_query(Endpoint::new(mcp::forward))))
        .route("/mcp/{session_id}", any(any_query(Endpoint::new(mcp::forward))))
        .fallback(any_query(Endpoint::new(unmatched::path)))
        // Turns the handlers into services now, and not again for each request.
        .with_state(())
}
