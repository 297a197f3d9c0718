package sandbox

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/secretscluster/operator/internal/onepassword"
)

// The functions that a rewritten template calls. run.funcs binds them.
const (
	hookReference = "_op"
	hookStep      = "_step"
	hookWeigh     = "_weigh"
	hookOutput    = "_output"
	hookIndex     = "index"
)

// rewriter checks and instruments the trees of one Template. It keeps the first error.
type rewriter struct {
	*Template
	tree  *parse.Tree
	calls map[string][]*parse.TemplateNode
	nodes int
	depth int
	// inner means that the dot may be another than the first.
	inner bool
	err   error
}

func (t *Template) rewrite() error {
	if len(t.trees) > MaxDefines+1 {
		return refuse("more than %d templates are defined", MaxDefines)
	}
	w := &rewriter{Template: t, calls: map[string][]*parse.TemplateNode{}}
	names := slices.Sorted(maps.Keys(t.trees))
	for _, name := range names {
		w.tree, w.inner = t.trees[name], name != rootName
		w.list(w.tree.Root)
	}
	done := map[string]bool{}
	for _, name := range names {
		w.refuseRecursion(name, done)
	}
	return w.err
}

func (w *rewriter) fail(node parse.Node, format string, args ...any) {
	if w.err == nil {
		w.err = refuseAt(w.positionOf(node), format, args...)
	}
}

func (w *rewriter) positionOf(node parse.Node) string {
	// An empty node at the same place spares printing this one.
	where, _ := w.tree.ErrorContext(&parse.DotNode{Pos: node.Position()})
	position, _ := splitPosition(where)
	return position
}

// noteMiscall checks a call. piped is 1 if it gets the result of the one before.
func (w *rewriter) noteMiscall(cmd *parse.CommandNode, piped int) {
	name := plainName(functionOf(cmd))
	if fn := signatures()[name]; fn != nil && w.Miscall == nil {
		if err := checkCount(name, fn, len(cmd.Args)-1+piped); err != nil {
			w.Miscall = refuseAt(w.positionOf(cmd), "%v", err)
		}
	}
}

// refuseRecursion walks the calls between templates. In done, false marks those on the way here.
func (w *rewriter) refuseRecursion(name string, done map[string]bool) {
	if _, seen := done[name]; seen {
		return
	}
	done[name] = false
	for _, call := range w.calls[name] {
		if finished, seen := done[call.Name]; seen && !finished {
			w.fail(call, "template %q calls itself, and recursion is not allowed; use range", call.Name)
		}
		w.refuseRecursion(call.Name, done)
	}
	done[name] = true
}

func (w *rewriter) descend(node parse.Node) bool {
	if w.depth++; w.depth > MaxNesting {
		w.fail(node, "this is nested more than %d deep", MaxNesting)
	}
	return w.err == nil
}

// list makes a block pay for its own nodes each time it is entered. The blocks within pay for theirs.
func (w *rewriter) list(list *parse.ListNode) {
	if list == nil || !w.descend(list) {
		return
	}
	outer := w.nodes
	w.nodes = 1 + len(list.Nodes)
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			if w.pipe(n.Pipe); len(n.Pipe.Decl) == 0 {
				n.Pipe.Cmds = append(n.Pipe.Cmds, command(n.Pos, hookOutput))
			}
		case *parse.IfNode:
			w.branch(&n.BranchNode)
		case *parse.WithNode:
			w.branch(&n.BranchNode)
		case *parse.RangeNode:
			w.branch(&n.BranchNode)
			n.Pipe.Cmds = append(n.Pipe.Cmds, command(n.Pipe.Pos, hookWeigh))
		case *parse.TemplateNode:
			w.pipe(n.Pipe)
			w.calls[w.tree.Name] = append(w.calls[w.tree.Name], n)
		}
	}
	cost := integer(list.Pos, w.nodes)
	step := &parse.ActionNode{NodeType: parse.NodeAction, Pos: list.Pos, Pipe: pipeline(command(list.Pos, hookStep, cost))}
	list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(step))
	w.nodes = outer
	w.depth--
}

func (w *rewriter) branch(branch *parse.BranchNode) {
	w.pipe(branch.Pipe)
	outer := w.inner
	w.inner = outer || branch.NodeType != parse.NodeIf
	w.list(branch.List)
	w.inner = outer
	w.list(branch.ElseList)
}

func (w *rewriter) pipe(pipe *parse.PipeNode) {
	if pipe == nil || !w.descend(pipe) {
		return
	}
	w.noteReferences(pipe)
	for at, cmd := range pipe.Cmds {
		w.noteMiscall(cmd, min(at, 1))
		compares := slices.Contains(comparisons, functionOf(cmd))
		for i, arg := range cmd.Args {
			cmd.Args[i] = w.argument(arg)
			if compares && i > 0 {
				cmd.Args[i] = pipeline(command(arg.Position(), hookWeigh, cmd.Args[i]))
			}
		}
	}
	w.depth--
}

// noteReferences turns op "op://…" and "op://…" | op into the call that an injection is.
func (w *rewriter) noteReferences(pipe *parse.PipeNode) {
	if c := pipe.Cmds; len(c) > 1 && len(c[0].Args) == 1 && len(c[1].Args) == 1 && functionOf(c[1]) == "op" {
		c[1].Args = append(c[1].Args, c[0].Args[0])
		pipe.Cmds = c[1:]
	}
	for _, cmd := range pipe.Cmds {
		if functionOf(cmd) != "op" || len(cmd.Args) != 2 {
			continue
		}
		literal, ok := cmd.Args[1].(*parse.StringNode)
		if !ok {
			continue
		}
		ref, err := onepassword.ParseReference(literal.Text)
		if err != nil {
			w.fail(literal, "%v", err)
		}
		cmd.Args = command(cmd.Pos, hookReference, integer(cmd.Pos, len(w.References))).Args
		w.References = append(w.References, ref)
	}
}

// argument sends every lookup through index, so that a template can never call a method or see a struct.
func (w *rewriter) argument(node parse.Node) parse.Node {
	w.nodes++
	switch n := node.(type) {
	case *parse.FieldNode:
		if !w.inner {
			w.RootNames = append(w.RootNames, n.Ident[0])
		}
		return w.lookup(n.Pos, &parse.DotNode{NodeType: parse.NodeDot, Pos: n.Pos}, n.Ident)
	case *parse.VariableNode:
		if len(n.Ident) > 1 {
			return w.lookup(n.Pos, &parse.VariableNode{NodeType: parse.NodeVariable, Pos: n.Pos, Ident: n.Ident[:1]}, n.Ident[1:])
		}
	case *parse.ChainNode:
		return w.lookup(n.Pos, w.argument(n.Node), n.Field)
	case *parse.PipeNode:
		w.pipe(n)
	case *parse.StringNode:
		w.literals[n.Text] = true
		w.BareReference = w.BareReference || strings.HasPrefix(n.Text, onepassword.Scheme)
	case *parse.IdentifierNode:
		w.function(n)
	}
	return node
}

func (w *rewriter) function(n *parse.IdentifierNode) {
	switch name := n.Ident; {
	case name == "op":
		// A reference made at run time could not be read beforehand, and could carry a value into an error.
		w.fail(n, `op takes one reference, written out: op "op://VAULT/ITEM/FIELD"`)
	case name == hookReference || slices.Contains(Functions(), name):
		w.functions[name] = true
	default:
		w.fail(n, "function %q is not available; docs/templates.md lists those that are", name)
	}
}

func (w *rewriter) lookup(pos parse.Pos, from parse.Node, names []string) parse.Node {
	cmd := command(pos, hookIndex, from)
	for _, name := range names {
		w.nodes++
		w.literals[name] = true
		cmd.Args = append(cmd.Args, &parse.StringNode{NodeType: parse.NodeString, Pos: pos, Quoted: strconv.Quote(name), Text: name})
	}
	return pipeline(cmd)
}

func functionOf(cmd *parse.CommandNode) string {
	if ident, ok := cmd.Args[0].(*parse.IdentifierNode); ok {
		return ident.Ident
	}
	return ""
}

func command(pos parse.Pos, function string, args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{
		NodeType: parse.NodeCommand, Pos: pos, Args: append([]parse.Node{parse.NewIdentifier(function).SetPos(pos)}, args...),
	}
}

func integer(pos parse.Pos, n int) *parse.NumberNode {
	return &parse.NumberNode{NodeType: parse.NodeNumber, Pos: pos, IsInt: true, Int64: int64(n), Text: strconv.Itoa(n)}
}

func pipeline(cmd *parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: cmd.Pos, Cmds: []*parse.CommandNode{cmd}}
}
