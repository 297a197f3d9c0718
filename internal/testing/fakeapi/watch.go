package fakeapi

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/fields"

	"k8s.io/apimachinery/pkg/labels"
)

func (r Request) selects(v *version) bool {
	if v.key.Resource != r.Resource || (r.Namespace != "" && v.key.Namespace != r.Namespace) {
		return false
	}
	query := r.URL.Query()
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	return labelErr == nil && fieldErr == nil && byLabel.Matches(labels.Set(v.GetLabels())) && byField.Matches(fields.Set{"metadata.name": v.key.Name})
}

// list returns all in one page.
func (s *Server) list(r Request) []byte {
	var selected []*version
	for _, v := range s.objects {
		if r.selects(v) {
			selected = append(selected, v)
		}
	}
	slices.SortFunc(selected, func(a, b *version) int {
		return cmp.Or(cmp.Compare(a.key.Namespace, b.key.Namespace), cmp.Compare(a.key.Name, b.key.Name))
	})
	items := make([][]byte, len(selected))
	for i, v := range selected {
		items[i] = v.encodeFor(r)
	}
	groupVersion, kind := r.kind.ToAPIVersionAndKind()
	if r.metadataOnly() {
		groupVersion, kind = "meta.k8s.io/v1", "PartialObjectMetadata"
	}
	return fmt.Appendf(nil, `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"%d"},"items":[%s]}`,
		groupVersion, kind, len(s.history), bytes.Join(items, []byte(",")))
}

// watch sends the changes after the request's resourceVersion. Without one, it sends all that there ever were.
func (s *Server) watch(w http.ResponseWriter, r Request) {
	for sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion")); ; {
		s.mu.Lock()
		news, changed := s.history[sent:], s.changed
		s.mu.Unlock()
		for _, c := range news {
			if sent++; r.selects(c.version) {
				_, _ = fmt.Fprintf(w, `{"type":%q,"object":%s}`+"\n", c.how, c.encodeFor(r))
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
