package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/gateway/wire"
)

// The report is safe to paste because it has only this program's own sentences, numbers, and the fixed texts of
// connect.Error. Nothing that a server, the SDK or the operator has said goes into it.

type verdict string

const holds, fails, unchecked verdict = "holds", "fails", "cannot be checked"

type result struct {
	verdict
	detail string
}

type report struct {
	results map[*assumption]result
	// skipped is why the rest has no result.
	skipped string
}

// finding is an error whose text may be shown.
type finding string

func (f finding) Error() string { return string(f) }

// errBudget ends a run through a service account.
const errBudget = finding("the run has used its requests")

func safeText(err error) string {
	if f, ok := errors.AsType[finding](err); ok {
		return string(f)
	}
	if e, ok := errors.AsType[*connect.Error](err); ok {
		return "a request has failed: " + e.Cause
	}
	return "an error occurred whose text is not safe to show"
}

// isBudget reports whether an error only means that no more requests may be made.
func isBudget(err error) bool {
	e, _ := errors.AsType[*connect.Error](err)
	isLimited := e != nil && (e.Problem == wire.RateLimited || e.Problem == wire.BudgetUsedUp)
	return isLimited || errors.Is(err, errBudget)
}

// judge records that an assumption holds, unless there is an error. A failure stays.
func (r *report) judge(a *assumption, err error) {
	switch {
	case r.results[a].verdict == fails:
	case isBudget(err):
		r.skip(a, "the run has used its requests, or 1Password has limited them")
	case err != nil:
		r.results[a] = result{fails, safeText(err)}
	default:
		r.results[a] = result{verdict: holds}
	}
}

func (r *report) skip(a *assumption, why string) { r.results[a] = result{unchecked, why} }

// unless returns a finding if a condition does not hold.
func unless(condition bool, text string) error {
	if condition {
		return nil
	}
	return finding(text)
}

// print reports whether any assumption fails.
func (r *report) print(out io.Writer, heading string) (bool, error) {
	lines, counts := []string{heading, ""}, map[verdict]int{}
	for _, a := range slices.Concat(assumptions, operatorSteps) {
		found := cmp.Or(r.results[a], result{unchecked, cmp.Or(a.hidden, r.skipped, "an earlier step has failed")})
		line := fmt.Sprintf("%-17s  %s", found.verdict, a.text)
		if found.detail != "" {
			line += ": " + found.detail
		}
		if found.verdict == fails {
			line += ". For you, this means: " + strings.TrimSuffix(a.ifWrong, ".") + "."
		}
		lines = append(lines, line)
		counts[found.verdict]++
	}
	lines = append(lines, "", fmt.Sprintf("%d hold, %d fail, and %d cannot be checked.",
		counts[holds], counts[fails], counts[unchecked]),
		"This report has no token, value or name from your account, so you can paste it into an issue.")
	_, err := fmt.Fprintln(out, strings.Join(lines, "\n"))
	return counts[fails] > 0, err
}
