package web

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"paddock/manifest/catalog"
	"paddock/manifest/signature"
)

func TestCatalogsAndPublishers(t *testing.T) {
	r := newRig(t)
	key, other := must(signature.NewKey()), must(signature.NewKey()).Public()
	r.write("shop/one/plugin.toml", "name = 'one'\nversion = '1.0.0'\nallow = { exec = 'cat', agents = 'tools' }\ntools = [{ name = 'echo', run = 'cat' }]")
	r.check(signature.Sign(t.Context(), filepath.Join(r.dir, "shop/one"), key))
	must(catalog.Build(t.Context(), filepath.Join(r.dir, "shop"), catalog.Options{Key: key, Now: time.Now()}))
	shop := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(r.dir, "shop"))))
	defer shop.Close()
	location := strings.Replace(shop.URL, "//", "//ada:hunter2@", 1)
	get := func(path string) reply { return r.send(r.admin, "GET "+apiPath+path, "") }

	r.want(r.send(r.admin, "PUT /api/v1/catalogs/shop", `{"location":"`+location+`","key":"`+string(other)+`"}`), http.StatusUnprocessableEntity, "the catalog shop")
	r.api("PUT /catalogs/shop", object{"location": location})
	if got := get("/catalogs"); strings.Contains(got.body, "hunter2") || !strings.Contains(got.body, string(key.Public())) {
		t.Errorf("the catalogs are %s, want the key and no password", got.body)
	}
	r.api("POST /plugins", object{"source": "catalog:shop/one"})
	r.api("PUT /publishers/acme", object{"key": key.Public()})
	r.want(get("/plugins/one"), http.StatusOK, `"trusted_as":"acme"`)
	r.api("DELETE /publishers/acme", nil)
	r.want(get("/plugins/one"), http.StatusOK, `"trusted_as":"shop"`)

	r.api("POST /plugins/one/key", object{"key": other})
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/update", ""), http.StatusUnprocessableEntity, string(other))
	r.api("DELETE /catalogs/shop", nil)
	r.want(get("/catalogs"), http.StatusOK, "[]")
}
