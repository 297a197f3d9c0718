package gateway_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/gateway"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
)

var setPassword = onepassword.Edit{Fields: []onepassword.Field{{ID: "password", Label: "password", Value: "pushed"}}}

// update makes an edit as the operator's writer does, and calls meanwhile before it sends it.
func (f *fixture) update(edit onepassword.Edit, meanwhile func()) error {
	client, _, base := f.client()
	write, err := client.PrepareUpdate(context.Background(), base, edit)
	f.Expect(err).NotTo(HaveOccurred())
	meanwhile()
	_, err = client.Send(context.Background(), write)
	return err
}

func TestAWriteKeepsAllElse(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.Edit("v0", "0", func(item *sdk.Item) {
			item.Notes, item.Tags, item.Sections = "notes", []string{"theirs"}, []sdk.ItemSection{{ID: "s", Title: "Section"}}
			item.Fields = append(item.Fields, sdk.ItemField{ID: "otp", Title: "code", SectionID: new("s"), FieldType: sdk.ItemFieldTypeTOTP, Value: "seed"})
			item.Websites = []sdk.Website{{URL: "https://example.com", Label: "site", AutofillBehavior: sdk.AutofillBehaviorNever}}
			item.Files = []sdk.ItemFile{{Attributes: sdk.FileAttributes{ID: "f", Name: "ca.crt"}, SectionID: "s", FieldID: "file"}}
		})
		want := f.Titled("v0", "0")[0]
		f.Expect(f.update(setPassword, func() {})).To(Succeed())
		f.Expect(f.update(onepassword.Edit{Fields: []onepassword.Field{{Label: "new", Value: "added"}}, Tags: []string{"ours"}}, func() {})).To(Succeed())

		got := f.Titled("v0", "0")[0]
		want.Fields[0].Value, want.Tags, want.Version, want.UpdatedAt = "pushed", []string{"theirs", "ours"}, want.Version+2, got.UpdatedAt
		want.Fields = append(want.Fields, sdk.ItemField{ID: got.Fields[2].ID, Title: "new", Value: "added", FieldType: sdk.ItemFieldTypeConcealed})
		f.Expect(got).To(Equal(want))
	})
}

func TestAWriteNeverUndoesWhatTheCacheHasMissed(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.Expect(connect.StatusOf(f.update(setPassword, func() { f.Set("v0", "0", "theirs") }))).To(Equal(http.StatusConflict))
		client, vault, item := f.client()
		f.Expect(item.Fields[0].Value).To(Equal("theirs"))

		f.Add("v0", fakesdk.NewItem("new"))
		write, err := connect.PrepareCreate(vault.ID, "new", setPassword)
		f.Expect(err).NotTo(HaveOccurred())
		_, err = client.Send(context.Background(), write)
		f.Expect(connect.StatusOf(err)).To(Equal(http.StatusConflict))
		f.Expect(f.Titled("v0", "new")).To(HaveLen(1))
	})
}

func TestAWriteWhoseReplyIsLostShowsAtOnce(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.SetFault(func(call string, request int) int {
			return map[bool]int{true: http.StatusBadRequest, false: http.StatusOK}[call == fakesdk.Put && request == 1]
		})
		f.Expect(f.update(setPassword, func() {})).To(And(HaveOccurred(), Not(Satisfy(connect.Refused))))
		_, _, item := f.client()
		f.Expect(item.Fields[0].Value).To(Equal("pushed"))
	})
}

func TestRefusedWritesCostLittle(t *testing.T) {
	for status, prepare := range map[int]func(*fixture){
		http.StatusForbidden: func(f *fixture) { f.SetFault(answer(http.StatusForbidden, fakesdk.Put)) },
		http.StatusUnprocessableEntity: func(f *fixture) {
			f.Edit("v0", "0", func(item *sdk.Item) {
				item.Fields = append(item.Fields, sdk.ItemField{FieldType: sdk.ItemFieldTypeUnsupported})
			})
		},
	} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			run(t, gateway.Options{}, func(f *fixture) {
				f.fill(1, 1)
				prepare(f)
				for range 100 {
					f.Expect(connect.StatusOf(f.update(setPassword, func() {}))).To(Equal(status))
					pass(time.Minute)
				}
				f.Expect(f.TakeCalls()[fakesdk.Get]).To(BeNumerically("<=", 7))
				f.Expect(f.Titled("v0", "0")[0].Fields[0].Value).To(Equal("first"))
			})
		})
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	withTags := func(tags ...string) onepassword.Edit { return onepassword.Edit{Tags: tags} }
	for name, c := range map[string]struct {
		prepare func(*fixture)
		edit    onepassword.Edit
	}{
		"not ASCII": {func(*fixture) {}, withTags("größe")},
		"repeated":  {func(f *fixture) { f.Edit("v0", "0", func(item *sdk.Item) { item.Tags = []string{"a", "a"} }) }, setPassword},
		"the same ID": {func(f *fixture) {
			f.Edit("v0", "0", func(item *sdk.Item) {
				item.Fields = append(item.Fields, sdk.ItemField{ID: "x"}, sdk.ItemField{ID: "x"})
			})
		}, setPassword},
		"invalid user input": {func(f *fixture) { f.RefuseWrites("invalid user input: pushed") }, setPassword},
		"does not support":   {func(f *fixture) { f.RefuseWrites("Editing is not supported for unsupported fields") }, setPassword},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, gateway.Options{}, func(f *fixture) {
				f.fill(1, 1)
				c.prepare(f)
				err := f.update(c.edit, func() {})
				f.Expect([]bool{connect.Refused(err), connect.Final(c.edit, err)}).To(HaveEach(true))
				f.Expect(connect.ExplainWrite(f.items[0], c.edit, err)).To(And(
					HaveField("Tentative", false), MatchError(ContainSubstring(name)), Not(MatchError(ContainSubstring("pushed")))))
				if name == "not ASCII" {
					f.Expect(f.update(withTags("size"), func() {})).To(Succeed(), "a corrected write goes at once")
				}
			})
		})
	}
}

func TestAConflictInOnePasswordIsWorthARetry(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.RefuseWrites("error: The submitted item is not up to date", "a conflict occurred on the server")
		for range 2 {
			f.Expect(connect.StatusOf(f.update(setPassword, func() {}))).To(Equal(http.StatusConflict))
		}
		f.Expect(f.update(setPassword, func() {})).To(Succeed())
	})
}

func TestALoopOfWritesStaysWithinItsShare(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		var err error
		for range 120 {
			err = f.update(setPassword, func() {})
			pass(time.Minute)
		}
		f.Expect(err).To(And(Satisfy(connect.IsPause), Satisfy(connect.Refused)))
		f.Expect(f.BusiestDay()).To(BeNumerically("<", 200))
	})
}
