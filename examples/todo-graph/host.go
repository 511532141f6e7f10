//go:build wasip1

package main

import (
	"encoding/json"
	"errors"
	"unsafe"
)

// This file is all that a Go module needs to call Paddock. `paddock api` lists the methods.

//go:wasmimport paddock call
func hostCall(method, params string) (answerLength uint32)

//go:wasmimport paddock answer
func hostAnswer(buffer unsafe.Pointer)

type object = map[string]any

// A hostError is a call that failed or was refused.
type hostError struct {
	Code    int
	Message string
}

func (e *hostError) Error() string { return e.Message }

func isNotFound(err error) bool {
	var failure *hostError
	return errors.As(err, &failure) && failure.Code == -32002
}

// call makes one host call.
func call[Result any](method string, params object) (result Result, _ error) {
	encoded, err := json.Marshal(params)
	if err != nil {
		return result, err
	}
	buffer := make([]byte, hostCall(method, string(encoded)))
	hostAnswer(unsafe.Pointer(&buffer[0]))
	var answer struct {
		Result Result
		Error  *hostError
	}
	if err := json.Unmarshal(buffer, &answer); err != nil {
		return result, err
	} else if answer.Error != nil {
		return result, answer.Error
	}
	return answer.Result, nil
}
