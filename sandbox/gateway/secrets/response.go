package secrets

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// askForReadableResponse offers only the compression that maskResponse can undo.
func askForReadableResponse(request *http.Request) {
	encoding := "identity"
	if strings.Contains(request.Header.Get("Accept-Encoding"), "gzip") && request.Header.Get("Range") == "" {
		encoding = "gzip"
	}
	request.Header.Set("Accept-Encoding", encoding)
	request.Header.Del("Sec-Websocket-Extensions")
	request.Header.Del("Grpc-Accept-Encoding")
}

// maskResponse replaces each real value in a response, as it is read. If it fails, it closes the response.
func maskResponse(response *http.Response, values *mask) error {
	values.header(response.Header)
	if response.StatusCode == http.StatusSwitchingProtocols {
		conn, writable := response.Body.(io.ReadWriteCloser)
		if !writable || !isWebSocket(response.Header) {
			return errors.Join(errors.New("the host switched to a protocol in which a secret cannot be masked"), response.Body.Close())
		}
		response.Body = &maskedFrames{WriteCloser: conn, mask: values, source: bufio.NewReader(conn)}
		return nil
	}
	if response.ContentLength == 0 || response.Request.Method == http.MethodHead || response.StatusCode == http.StatusNotModified {
		response.Body = maskedBody{http.NoBody, response.Body, response, values}
		return nil
	}
	body, compressed, err := decompressed(response)
	if err != nil {
		return errors.Join(err, response.Body.Close())
	}
	if response.ContentLength > 0 && !compressed {
		body = fullReader{body}
	}
	if compressed || !values.keepsLength {
		response.ContentLength = -1
		response.Header.Del("Content-Length")
		response.Header.Del("Content-Encoding")
	}
	response.Body = maskedBody{&maskedReader{mask: values, source: body}, response.Body, response, values}
	return nil
}

func decompressed(response *http.Response) (body io.Reader, compressed bool, err error) {
	switch encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ", ")); encoding {
	case "", "identity":
		return response.Body, false, nil
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(response.Body)
	case "deflate":
		body, err = zlib.NewReader(response.Body)
	default:
		err = fmt.Errorf("the host compressed its response with %.20q, unasked, so a secret in it could not be masked", encoding)
	}
	if errors.Is(err, io.EOF) {
		return http.NoBody, true, nil
	}
	return body, true, err
}

// maskedBody also masks the trailers, which are complete once it is closed.
type maskedBody struct {
	io.Reader
	source   io.Closer
	response *http.Response
	values   *mask
}

func (b maskedBody) Close() error {
	err := b.source.Close()
	b.values.header(b.response.Trailer)
	return err
}

// fullReader fills each buffer, for a body that is no stream. Otherwise each word that is
// held back would cost a TLS record of its own.
type fullReader struct{ io.Reader }

func (r fullReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Reader.Read(p[n:])
		n += more
	}
	return n, err
}
