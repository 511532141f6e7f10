package mcpbridge

import (
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"paddock/mcpbridge/jsonscan"
)

// The methods of the protocol.
const (
	methodInitialize = "initialize"
	methodDiscover   = "server/discover"
	methodPing       = "ping"

	methodListTools     = "tools/list"
	methodListPrompts   = "prompts/list"
	methodListResources = "resources/list"
	methodListTemplates = "resources/templates/list"

	methodCallTool     = "tools/call"
	methodGetPrompt    = "prompts/get"
	methodReadResource = "resources/read"
	methodComplete     = "completion/complete"

	methodSubscribe   = "resources/subscribe"
	methodUnsubscribe = "resources/unsubscribe"
	methodListen      = "subscriptions/listen"
	methodSetLevel    = "logging/setLevel"

	methodGetTask    = "tasks/get"
	methodCancelTask = "tasks/cancel"
	methodTaskResult = "tasks/result"
	methodListTasks  = "tasks/list"
	methodUpdateTask = "tasks/update"

	methodListRoots = "roots/list"
	methodElicit    = "elicitation/create"
	methodSample    = "sampling/createMessage"

	notifyInitialized      = "notifications/initialized"
	notifyCancelled        = "notifications/cancelled"
	notifyProgress         = "notifications/progress"
	notifyMessage          = "notifications/message"
	notifyUpdated          = "notifications/resources/updated"
	notifyElicited         = "notifications/elicitation/complete"
	notifyTaskStatus       = "notifications/tasks/status"
	notifyAcknowledged     = "notifications/subscriptions/acknowledged"
	notifyToolsChanged     = "notifications/tools/list_changed"
	notifyPromptsChanged   = "notifications/prompts/list_changed"
	notifyResourcesChanged = "notifications/resources/list_changed"
)

// The error codes that the bridge uses.
const (
	codeParse          = jsonrpc.CodeParseError
	codeInvalidRequest = jsonrpc.CodeInvalidRequest
	codeNoMethod       = jsonrpc.CodeMethodNotFound
	codeInvalidParams  = jsonrpc.CodeInvalidParams
	codeInternal       = jsonrpc.CodeInternalError
	codeNoResource     = -32002 // until 2026-07-28
	codeOpenURL        = -32042 // likewise
)

// A level is the severity of a log message, counted from 1 for debug.
type level int32

const noLevel level = 0

var levelNames = [...]string{"", "debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func levelOf(quoted []byte) level {
	return level(max(0, slices.Index(levelNames[:], string(jsonscan.Text(quoted)))))
}

func (l level) String() string { return levelNames[l] }

// withMeta returns params with one member of its _meta set, or if value is nil, deleted.
func withMeta(params jsonscan.Object, name string, value []byte) jsonscan.Object {
	if meta := jsonscan.Parse(params.Get("_meta")).Set(name, value); len(meta) > 0 {
		return params.Set("_meta", meta.JSON())
	}
	return params.Delete("_meta")
}

func textBlock(text string) []byte {
	return jsonscan.Object{}.SetText("type", "text").SetText("text", text).JSON()
}
