// Soak is a cheap server for the soak test. Each tool does one thing that needs
// a grant, or nothing, and answers with its plugin's label and the caller's token.
//
//	soak LABEL
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

type object = map[string]any

var tools = map[string]func(target string) error{
	"echo": func(string) error { return nil },
	"read": func(path string) error {
		_, err := os.ReadFile(path)
		return err
	},
	"dial": func(address string) error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	},
	"host":  readThroughHost,
	"fetch": fetch,
}

// fetch calls an API with its TOKEN. It fails if it holds the real one, or is told it.
func fetch(address string) error {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Api-Key", os.Getenv("TOKEN"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if strings.Contains(os.Getenv("TOKEN")+string(body), "soaksecret") {
		return errors.New("it knows the soaksecret")
	} else if err == nil && response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return err
}

var (
	host        = os.NewFile(3, "host")
	hostReplies = json.NewDecoder(host)
)

func readThroughHost(path string) error {
	var reply struct{ Error *struct{ Message string } }
	request := object{"jsonrpc": "2.0", "id": 1, "method": "fs.read", "params": object{"path": path}}
	if err := errors.Join(json.NewEncoder(host).Encode(request), hostReplies.Decode(&reply)); err != nil || reply.Error == nil {
		return err
	}
	return errors.New(reply.Error.Message)
}

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments struct{ Token, Target string }
	}
}

func main() {
	defer time.Sleep(2 * time.Minute) // so that it is Paddock that ends it
	in, out := json.NewDecoder(os.Stdin), bufio.NewWriter(os.Stdout)
	for r := (request{}); in.Decode(&r) == nil; r = (request{}) {
		if r.ID == nil {
			continue
		}
		reply := object{"jsonrpc": "2.0", "id": r.ID}
		if result := answer(r); result != nil {
			reply["result"] = result
		} else {
			reply["error"] = object{"code": -32601, "message": "no such method"}
		}
		if errors.Join(json.NewEncoder(out).Encode(reply), out.Flush()) != nil {
			return
		}
	}
}

func answer(r request) object {
	switch r.Method {
	case "initialize":
		return object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "soak", "version": "1"}}
	case "tools/list":
		var list []object
		for _, name := range []string{"dial", "echo", "fetch", "host", "read"} {
			list = append(list, object{"name": name, "inputSchema": object{"type": "object", "required": []string{"token"}}})
		}
		return object{"tools": list}
	case "tools/call":
		err := tools[r.Params.Name](r.Params.Arguments.Target)
		text := fmt.Sprintln(os.Args[1], r.Params.Arguments.Token, err)
		return object{"content": []object{{"type": "text", "text": text}}, "isError": err != nil}
	}
	return nil
}
