package kube_test

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/kube"
)

func TestAReminderIsDueEachDayAndAtTheExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reminder kube.Reminder
		var hours []float64
		for start := time.Now(); len(hours) < 5; {
			due, again := reminder.Due(start.Add(60*time.Hour), start.Add(10*time.Hour))
			if due {
				hours = append(hours, time.Since(start).Hours())
			}
			// It is also asked in between.
			time.Sleep(min(time.Until(again), 7*time.Hour))
		}
		NewWithT(t).Expect(hours).To(Equal([]float64{10, 34, 58, 60, 84}))
	})
}
