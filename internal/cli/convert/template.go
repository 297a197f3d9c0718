package convert

import (
	"cmp"
	"slices"
	"strings"
	"text/template/parse"
)

// template is a template of External Secrets, with the places at which it reads a value.
type template struct {
	text string
	uses []use
	// wholeDot means that it passes on or walks through all the values, so that uses does not show each read.
	wholeDot bool
	// renames is the value that is all of its result, and encodes the one that is so after b64enc.
	renames, encodes string
}

// use is .KEY, $.KEY or index . "KEY".
type use struct {
	key        string
	start, end int
	// alone means that it is a whole command, and needs no brackets when replaced.
	alone   bool
	isIndex bool
}

func parseTemplate(text string) (*template, error) {
	t, tree, trees := &template{text: text}, parse.New("template"), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return nil, err
	}
	root := trees["template"].Root
	t.walk(root, true)
	slices.SortFunc(t.uses, func(a, b use) int { return cmp.Compare(a.start, b.start) })

	if len(root.Nodes) != 1 || len(t.uses) != 1 || !t.uses[0].alone {
		return t, nil
	}
	action, isAction := root.Nodes[0].(*parse.ActionNode)
	if isAction && len(action.Pipe.Decl) == 0 && int(action.Pipe.Cmds[0].Pos) == t.uses[0].start {
		switch commands := action.Pipe.Cmds; {
		case len(commands) == 1:
			t.renames = t.uses[0].key
		case len(commands) == 2 && commands[1].String() == "b64enc":
			t.encodes = t.uses[0].key
		}
	}
	return t, nil
}

func (t *template) reads() bool { return t.wholeDot || len(t.uses) > 0 }

// walk visits a node. atRoot says whether the dot is still the set of values there.
func (t *template) walk(node parse.Node, atRoot bool) {
	switch n := node.(type) {
	case *parse.ListNode:
		for i := 0; n != nil && i < len(n.Nodes); i++ {
			t.walk(n.Nodes[i], atRoot)
		}
	case *parse.ActionNode:
		t.walk(n.Pipe, atRoot)
	case *parse.TemplateNode:
		t.walk(n.Pipe, atRoot)
	case *parse.IfNode:
		t.walkBranch(&n.BranchNode, atRoot, atRoot)
	case *parse.WithNode:
		t.walkBranch(&n.BranchNode, atRoot, false)
	case *parse.RangeNode:
		t.walkBranch(&n.BranchNode, atRoot, false)
	case *parse.PipeNode:
		for i := 0; n != nil && i < len(n.Cmds); i++ {
			t.walkCommand(n.Cmds[i], atRoot)
		}
	}
}

func (t *template) walkBranch(branch *parse.BranchNode, atRoot, bodyAtRoot bool) {
	t.walk(branch.Pipe, atRoot)
	t.walk(branch.List, bodyAtRoot)
	t.walk(branch.ElseList, atRoot)
}

func (t *template) walkCommand(command *parse.CommandNode, atRoot bool) {
	args := command.Args
	if len(args) == 3 && args[0].String() == "index" && (args[1].String() == "$" || (atRoot && args[1].String() == ".")) {
		if key, isText := args[2].(*parse.StringNode); isText {
			t.uses = append(t.uses, use{key: key.Text, start: int(command.Pos), end: int(key.Pos) + len(key.Quoted), alone: true, isIndex: true})
			return
		}
	}
	for _, arg := range args {
		t.walkOperand(arg, atRoot, len(args) == 1)
	}
}

func (t *template) walkOperand(node parse.Node, atRoot, alone bool) {
	switch n := node.(type) {
	case *parse.DotNode:
		t.wholeDot = t.wholeDot || atRoot
	case *parse.FieldNode:
		if atRoot && len(n.Ident) == 1 {
			t.uses = append(t.uses, use{key: n.Ident[0], start: int(n.Pos), end: int(n.Pos) + len(n.String()), alone: alone})
		}
		t.wholeDot = t.wholeDot || (atRoot && len(n.Ident) > 1)
	case *parse.VariableNode:
		if n.Ident[0] == "$" && len(n.Ident) == 2 {
			// The parser dates $.KEY from its dot.
			t.uses = append(t.uses, use{key: n.Ident[1], start: int(n.Pos) - 1, end: int(n.Pos) - 1 + len(n.String()), alone: alone})
		}
		t.wholeDot = t.wholeDot || (n.Ident[0] == "$" && len(n.Ident) != 2)
	case *parse.ChainNode:
		t.walkOperand(n.Node, atRoot, false)
	case *parse.PipeNode:
		t.walk(n, atRoot)
	}
}

// rewrite returns the text with a reference for each named value. An index becomes get, since for a missing key
// External Secrets' index gives empty text and ours fails.
func (t *template) rewrite(named map[string]namedValue) string {
	text := t.text
	for _, u := range slices.Backward(t.uses) {
		replacement := text[u.start:u.end]
		if value, isNamed := named[u.key]; isNamed && u.alone {
			replacement = value.expression()
		} else if isNamed {
			replacement = "(" + value.expression() + ")"
		} else if u.isIndex {
			replacement = "get" + strings.TrimPrefix(replacement, "index")
		}
		text = text[:u.start] + replacement + text[u.end:]
	}
	return text
}
