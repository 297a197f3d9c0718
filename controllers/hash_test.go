package controllers_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("A password hash", func() {
	const spec = `itemPath: ` + dbPath + `, template: {data: {auth: "{{ htpasswd .Fields.username .Fields.password }}"}}`

	It("is adopted, outlasts a restart and a new token, and follows the password", func() {
		hash, err := bcrypt.GenerateFromPassword([]byte(one), bcrypt.MinCost)
		Expect(err).NotTo(HaveOccurred())
		create(testbed.NewSecret(t.ns, "db", "auth", "app:"+string(hash)))
		w.startShared()
		t.item("db", "adopt: true, "+spec)
		t.expectReason("db", opv1.ReasonSynced)
		Expect(t.data("db")).To(Equal(data{"auth": "app:" + string(hash)}))

		version := get[corev1.Secret](t, "db").ResourceVersion
		t.Token = standin.NewToken(time.Now().Add(100 * oneDay))
		w.connect.Grant(t.Token, t.Account)
		w.startShared()
		t.refreshDB("1")
		Expect(get[corev1.Secret](t, "db").ResourceVersion).To(Equal(version))

		t.Set("Prod", "db", "password", two)
		Eventually(t.data).WithArguments("db").ShouldNot(HaveKeyWithValue("auth", "app:"+string(hash)))
		next := t.data("db")["auth"]
		Expect(bcrypt.CompareHashAndPassword([]byte(strings.TrimPrefix(next, "app:")), []byte(two))).To(Succeed())

		By("coming back the same after the Secret is deleted")
		t.refreshDB("2")
		revision := dbStatus().Revision
		remove(get[corev1.Secret](t, "db"))
		Eventually(t.data).WithArguments("db").Should(Equal(data{"auth": next}))
		Consistently(dbStatus).Should(HaveField("Revision", revision))
	})
})
