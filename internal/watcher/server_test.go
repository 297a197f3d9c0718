package watcher_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"fmt"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/testing/standin"
)

func TestALostLinkIsReportedAndFailsNoItem(t *testing.T) {
	for _, interval := range []time.Duration{tick, time.Hour} {
		run(t, interval, 1, func(f *fixture) {
			upstream := func() connect.Upstream { return f.watcher.Health().Upstream }
			before := f.server.HealthChecks()
			pass(10 * time.Minute)
			f.Expect(f.server.HealthChecks() - before).To(Equal(10))
			f.Expect(upstream()).To(Equal(connect.UpstreamActive))

			f.server.SetLink(standin.LinkUnused)
			pass(2 * time.Minute)
			f.Expect(upstream()).To(Equal(connect.UpstreamActive), "an empty replica says nothing")
			f.server.SetLink(standin.LinkLost)
			pass(time.Minute)
			f.Expect(upstream()).To(Equal(connect.UpstreamActive), "one read may be a transient failure")
			pass(15 * time.Second)
			f.Expect(f.watcher.Health()).To(And(HaveField("Upstream", connect.UpstreamLost), HaveField("Failure", BeNil())))
			f.Expect(f.takeWoken()).To(ConsistOf("0"), "so that its status says so")
			f.Expect([]string{f.read("0"), fmt.Sprint(f.watcher.Health().LinkLost)}).To(HaveExactElements("first", "true"))

			f.server.SetLink(standin.LinkHidden)
			pass(time.Minute)
			f.Expect(upstream()).To(Equal(connect.UpstreamHidden))
			f.server.SetLink(standin.LinkActive)
			pass(time.Minute)
			f.Expect(upstream()).To(Equal(connect.UpstreamActive))

			f.server.SetLink(standin.LinkUnreadable)
			pass(2 * time.Minute)
			f.Expect(upstream()).To(Equal(connect.UpstreamActive))
			pass(time.Minute)
			f.Expect(upstream()).To(Equal(connect.UpstreamHidden), "what could not be read three times is not known")
		})
	}
}

func TestConnectionsAreRenewedWhilePodsChange(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		dialsIn := func(d time.Duration) int32 {
			before := f.dials.Load()
			pass(d)
			return f.dials.Load() - before
		}
		f.Expect(dialsIn(10*time.Minute)).To(BeNumerically("<=", 20), "about one a minute, and one where /health and a poll coincide")
		f.watcher.PodsChanged(1)
		f.Expect(dialsIn(time.Minute)).To(BeNumerically("~", 14, 2), "one for each poll")
		f.watcher.PodsChanged(3)
		f.Expect(dialsIn(time.Minute)).To(BeNumerically("~", 44, 2), "and ten for each of several replicas")
		f.Expect(dialsIn(10 * time.Minute)).To(BeNumerically("<=", 20))
	})
}
