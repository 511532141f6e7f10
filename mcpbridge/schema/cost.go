package schema

import (
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A schema comes from a plugin, and the library applies it as told: a loop of
// references would overflow the stack, and references that fan out take
// exponential time. So the work is estimated first.
const (
	budget        = 10_000 // subschemas applied to any one value
	deepestJudged = 64
)

// deepestAffordable returns how deep a value may nest for root to be applied to
// it within the budget: -1 if none. It also drops from root what the library
// would get wrong.
func deepestAffordable(root map[string]any) int {
	g := graph{root: root, referred: map[string]*node{}}
	top := g.refer("#")
	for depth := range deepestJudged {
		if top.cost(depth) > budget {
			return depth - 1
		}
	}
	if top.cost(deepestJudged) == top.cost(deepestJudged-1) {
		return math.MaxInt
	}
	return deepestJudged
}

// A node is a subschema, with those that it applies.
type node struct {
	same    []*node // to the same value
	inner   []*node // to the values inside it
	named   []*node // likewise, but at most one of them to each
	costs   []int   // by depth; 0 until known
	unknown bool    // it refers to something that was not followed
}

// cost returns the most subschemas that n applies along any path into a value
// of that depth.
func (n *node) cost(depth int) int {
	if n.unknown {
		return budget + 1
	}
	for len(n.costs) <= depth {
		n.costs = append(n.costs, 0)
	}
	if n.costs[depth] != 0 {
		return n.costs[depth]
	}
	n.costs[depth] = budget + 1 // what a loop will find
	total, dearest := 1, 0
	for _, sub := range n.same {
		total += sub.cost(depth)
	}
	if depth > 0 {
		for _, sub := range n.inner {
			total += sub.cost(depth - 1)
		}
		for _, sub := range n.named {
			dearest = max(dearest, sub.cost(depth-1))
		}
	}
	n.costs[depth] = min(total+dearest, budget+1)
	return n.costs[depth]
}

type graph struct {
	root     map[string]any
	referred map[string]*node
}

// refer returns the node for a reference. Only pointers from the root are followed.
func (g *graph) refer(reference string) *node {
	if n := g.referred[reference]; n != nil {
		return n
	}
	n := &node{unknown: len(g.referred) > budget}
	g.referred[reference] = n
	pointer, err := url.PathUnescape(reference)
	steps := strings.Split(pointer, "/")
	if n.unknown || err != nil || steps[0] != "#" {
		n.unknown = true
		return n
	}
	var target any = g.root
	for _, step := range steps[1:] {
		target = child(target, unescapePointer(step))
		// Under an $id, references mean something else.
		n.unknown = n.unknown || target == nil || child(target, "$id") != nil
	}
	g.fill(n, target)
	return n
}

func child(parent any, step string) any {
	switch parent := parent.(type) {
	case map[string]any:
		return parent[step]
	case []any:
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(parent) {
			return parent[i]
		}
	}
	return nil
}

func (g *graph) fill(n *node, schema any) {
	keywords, _ := schema.(map[string]any)
	for keyword, value := range keywords {
		switch keyword {
		case "$ref":
			reference, _ := value.(string)
			n.same = append(n.same, g.refer(reference))
		case "$dynamicRef":
			n.unknown = true
		case "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			n.same = append(n.same, g.nodes(value)...)
		case "dependentSchemas", "dependencies":
			n.same = append(n.same, g.nodes(valuesOf(value))...)
		case "properties":
			n.named = g.nodes(valuesOf(value))
		case "patternProperties":
			n.inner = append(n.inner, g.nodes(valuesOf(value))...)
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains",
			"additionalProperties", "unevaluatedProperties", "propertyNames":
			n.inner = append(n.inner, g.nodes(value)...)
		case "multipleOf":
			// In floating point, 0.07 is no multiple of 0.01.
			if step, _ := value.(float64); step != math.Trunc(step) {
				delete(keywords, keyword)
			}
		}
	}
}

// nodes returns the nodes of a subschema, or of a list of them.
func (g *graph) nodes(value any) []*node {
	schemas, isList := value.([]any)
	if !isList {
		schemas = []any{value}
	}
	nodes := make([]*node, len(schemas))
	for i, schema := range schemas {
		nodes[i] = &node{unknown: child(schema, "$id") != nil}
		g.fill(nodes[i], schema)
	}
	return nodes
}

func valuesOf(object any) []any {
	members, _ := object.(map[string]any)
	return slices.Collect(maps.Values(members))
}
