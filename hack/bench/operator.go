package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// operator is the process under measurement.
type operator struct {
	*testbed.Process
	started time.Time
	// audit follows its requests from the start.
	audit             *testbed.Audit
	metrics, profiler string
	limitMiB          float64
	// pastQuota means that items are expected to get QuotaExceeded.
	pastQuota bool
}

// startOperator runs it as it is shipped: with leader election, metrics, and Go told of the memory limit.
func (b *bench) startOperator() (*operator, error) {
	var shipped appsv1.Deployment
	text, err := os.ReadFile(testbed.Path("config", "manager", "manager.yaml"))
	metrics, metricsErr := testbed.FreeAddress()
	profiler, profilerErr := testbed.FreeAddress()
	if err := errors.Join(err, metricsErr, profilerErr, yaml.Unmarshal(text, &shipped)); err != nil {
		return nil, err
	}
	limit := shipped.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().Value()
	o := testbed.Operator{
		Binary: b.binary,
		Args:   []string{"--leader-elect", "--metrics-secure=false", "--metrics-bind-address=" + metrics, "--cluster-proxy=" + b.connect.URL},
		Env:    []string{fmt.Sprintf("MEMORY_LIMIT=%d", limit)},
	}
	if b.profiles != "" {
		o.Args, o.Env = append(o.Args, "--pprof-bind-address="+profiler), append(o.Env, "GODEBUG=memprofilerate=32768")
	}
	o.Env = append(o.Env, b.env...)
	op := &operator{audit: b.Audit(), started: time.Now(), metrics: metrics, profiler: profiler, limitMiB: float64(limit >> 20)}
	op.pastQuota = b.Installation != nil && b.PastQuota
	op.Process, err = b.StartOperator(o)
	return op, err
}

var itemCounts = regexp.MustCompile(`(?m)^secretscluster_items\{.*reason="(\w+)"\} (\d+)$`)

// awaitSynced asks the metrics, which costs the API server nothing.
func (op *operator) awaitSynced(ctx context.Context, items int) error {
	return testbed.Await(ctx, 20*time.Minute, "every item to sync", func() (bool, error) {
		if !op.Running() {
			return false, fmt.Errorf("the operator has exited:\n%s", op.Log.String())
		}
		text, _ := testbed.Fetch(ctx, "http://"+op.metrics+"/metrics")
		handled := 0
		for _, match := range itemCounts.FindAllStringSubmatch(text, -1) {
			count, _ := strconv.Atoi(match[2])
			switch reason := match[1]; {
			case reason == opv1.ReasonSynced, op.pastQuota && reason == opv1.ReasonQuotaExceeded:
				handled += count
			case reason == opv1.ReasonTemplateError && count > 0:
				return false, errors.New("the workload has a template that does not render")
			}
		}
		if handled == items {
			return true, nil
		}
		return false, pause(ctx, time.Second)
	})
}

var reconcileCounts = regexp.MustCompile(`(?m)^controller_runtime_reconcile_total\{controller="onepassworditem".*\} (\S+)$`)

// reconciles counts those of items.
func (op *operator) reconciles(ctx context.Context) (total float64, _ error) {
	text, err := testbed.Fetch(ctx, "http://"+op.metrics+"/metrics")
	for _, match := range reconcileCounts.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.ParseFloat(match[1], 64)
		total += count
	}
	return total, err
}

type usage struct{ cpuSeconds, peakMiB float64 }

func (op *operator) usage() (usage, error) {
	process, err := procfs.NewProc(op.PID)
	if err != nil {
		return usage{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return usage{cpuSeconds: stat.CPUTime(), peakMiB: float64(status.VmHWM) / (1 << 20)}, errors.Join(statErr, statusErr)
}

// profile saves one of Go's profiles, such as "heap" or "profile?seconds=5".
func (op *operator) profile(ctx context.Context, path, file string) error {
	var profile string
	if err := testbed.Await(ctx, 10*time.Minute, "the profiler", func() (bool, error) {
		var err error
		profile, err = testbed.Fetch(ctx, "http://"+op.profiler+"/debug/pprof/"+path)
		return err == nil, nil
	}); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(profile), 0o600)
}
