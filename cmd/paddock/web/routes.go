package web

import (
	"paddock/manifest/archive"
	"paddock/mcpbridge/wire"
	"paddock/supervisor/ops"
)

// routes returns all that the server answers.
func routes() []route {
	const read, use, admin = ops.ScopeRead, ops.ScopeCall, ops.ScopeAdmin
	return []route{
		raw("GET /{$}", public, "The page", (*call).pageFile),
		raw("GET /page/{file...}", public, "The page's files", (*call).pageFile),
		raw("GET "+framesPath+"probe/{step}", public, "A frame that finds out whether the browser confines frames", (*call).probeFrame),
		raw("GET "+framesPath+"{name}/{proof}/{file...}", public, "A plugin's own page or asset", (*call).frameFile),
		raw("POST /mcp", use, "MCP over Streamable HTTP", (*call).serveMCP).forProfiles().upTo(wire.MaxMessage),
		raw("GET /mcp", use, "An MCP session's notifications", (*call).serveMCP).forProfiles(),
		raw("DELETE /mcp", use, "End an MCP session", (*call).serveMCP).forProfiles(),

		api("POST /sign-in", public, "Trade a one-time link's code for a token that lasts as long as this server", (*call).signIn),
		api("POST /sign-out", read, "End the token that signing in gave", (*call).signOut),
		api("GET /me", read, "The token's scope, and this server's workspace", (*call).me).forProfiles(),
		api("GET /openapi.json", read, "This document", (*call).openAPI).forProfiles(),
		api("GET /jobs/{name}", read, "Collect the answer to a request that was sent with Prefer: respond-async and got 202", (*call).jobAnswer).forProfiles(),
		api("DELETE /jobs/{name}", read, "Cancel such a request", (*call).cancelJob).forProfiles(),

		api("GET /plugins", read, "List what is installed", (*call).list),
		api("GET /plugins/{name}", read, "Show one plugin whole", (*call).show),
		api("GET /plugins/{name}/log", read, "Read or search the end of its log", (*call).log),
		api("GET /plugins/{name}/config", read, "Show its settings and limits, with secrets masked", (*call).config),
		api("GET /plugins/{name}/belongings", read, "Show what uninstalling it deletes", (*call).belongings),
		api("GET /plugins/{name}/events", read, "List its events, and sum up its queue", (*call).events),
		api("GET /plugins/{name}/grant", read, "Say what granting it a capability would allow", (*call).previewGrant),
		api("GET /requests", read, "List what plugins needed when nobody could be asked", (*call).requests),
		api("GET /catalog", read, "Search the catalogs", (*call).searchCatalogs),
		api("GET /catalogs", read, "List the catalogs", (*call).catalogs),
		api("GET /publishers", read, "List the keys that are trusted", (*call).publishers),
		api("GET /status", read, "Show what runs now, in every session", (*call).status),
		api("GET /figures", read, "Count the last hour's calls and crashes, by the minute", (*call).figures),
		api("GET /audit", read, "List calls, refusals and changes, newest first", (*call).audit),
		api("GET /audit/totals", read, "Count all that the same filter lets through, by kind and outcome", (*call).auditTotals),
		api("GET /hidden", read, "List the patterns of the files that are hidden from every plugin", (*call).hidings),
		api("GET /graph", read, "Show a node of the workspace's graph, with its children and links", (*call).browseGraph),
		api("GET /graph/search", read, "Search the graph", (*call).searchGraph),
		api("GET /graph/export", read, "Export all that plugins have added to the graph", (*call).exportGraph),
		api("GET /data", read, "List the data that uninstalled plugins have left", (*call).keptData),
		api("GET /profiles", read, "List the profiles", (*call).profiles),
		api("GET /capabilities", read, "List what a plugin can ask for", (*call).capabilities),
		api("GET /tools", read, "List the tools that an agent sees", (*call).tools).forProfiles(),

		api("POST /call", use, "Call a tool by the name that agents see", (*call).callTool).forProfiles().upTo(wire.MaxMessage),
		api("POST /plugins/{name}/call", use, "Call one of its tools by its own name", (*call).callOwnTool).upTo(wire.MaxMessage),
		api("POST /plugins/{name}/frame", use, "Get the address of its own pages", (*call).openFrame),

		api("POST /plugins", admin, "Install from a URL, catalog, registry or path, running none of it", (*call).install),
		api("POST /uploads", admin, "Install the archive in the body, running none of it", (*call).upload).takingFile().upTo(archive.MaxSize),
		api("POST /servers", admin, "Install an existing MCP server from its command or URL", (*call).add),
		api("POST /plugins/{name}/update", admin, "Fetch it again; the approved version goes on serving", (*call).update),
		api("POST /plugins/{name}/review", admin, "Approval, step 1: read what it is and asks for", (*call).review),
		api("POST /plugins/{name}/build", admin, "Run the build that the review described, confined; then review it again", (*call).build),
		api("POST /plugins/{name}/try", admin, "Approval, step 2: start it once, confined, and read what it offers", (*call).try),
		api("POST /plugins/{name}/approve", admin, "Approval, step 3: accept it", (*call).approve),
		api("POST /plugins/{name}/grant", admin, "Give it a capability", (*call).grant),
		api("POST /plugins/{name}/revoke", admin, "Take a capability away", (*call).revoke),
		api("POST /plugins/{name}/answer", admin, "Allow or refuse a request that waits", (*call).answerRequest),
		api("POST /plugins/{name}/enable", admin, "Serve it again, or one of its tools", (*call).enable),
		api("POST /plugins/{name}/disable", admin, "Stop serving it, or one of its tools", (*call).disable),
		api("POST /plugins/{name}/restart", admin, "Stop its children in every session, and clear a cut-off", (*call).restart),
		api("POST /plugins/{name}/rollback", admin, "Drop a waiting update, or return to the version before", (*call).rollback),
		api("POST /plugins/{name}/events/replay", admin, "Try its failed events again", (*call).replay),
		api("POST /plugins/{name}/settings", admin, "Set or unset settings and secrets that it declares", (*call).saveSettings),
		api("POST /plugins/{name}/config", admin, "Set or unset settings, limits or keys of an added server", (*call).configure),
		api("POST /plugins/{name}/secret", admin, "Store a secret", (*call).setSecret).upTo(maxSecretBody),
		api("POST /plugins/{name}/login", admin, "Begin a sign-in to its remote server", (*call).login),
		api("POST /plugins/{name}/logout", admin, "Forget that sign-in", (*call).logout),
		api("POST /plugins/{name}/key", admin, "Pin another key as the one that must sign its updates", (*call).repin),
		api("DELETE /plugins/{name}", admin, "Uninstall it", (*call).uninstall),
		api("DELETE /data/{name}", admin, "Delete kept data, by its plugin's name or its id", (*call).deleteKeptData),
		api("POST /hidden", admin, "Hide the files that match a pattern", (*call).hide),
		api("DELETE /hidden", admin, "Stop hiding them", (*call).unhide),
		api("DELETE /sessions/{name}", admin, "End a token's session, by its id, with its calls and children", (*call).endSession),
		api("PUT /profiles/{name}", admin, "Make or replace a profile", (*call).setProfile),
		api("DELETE /profiles/{name}", admin, "Delete a profile, and revoke its tokens", (*call).deleteProfile),
		api("PUT /catalogs/{name}", admin, "Add a catalog, and pin its key", (*call).addCatalog),
		api("DELETE /catalogs/{name}", admin, "Forget a catalog; what came from it stays", (*call).removeCatalog),
		api("PUT /publishers/{name}", admin, "Trust a publisher's key", (*call).trust),
		api("DELETE /publishers/{name}", admin, "Stop trusting a publisher", (*call).distrust),
		api("GET /tokens", admin, "List the tokens", (*call).listTokens),
		api("POST /tokens", admin, "Make a token, whose text is shown only now", (*call).createToken),
		api("DELETE /tokens/{name}", admin, "Revoke a token", (*call).revokeToken),
	}
}
