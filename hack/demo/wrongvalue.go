package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const apps, typo = 12, "typo"

func (d *demo) wrongValue(ctx context.Context) error {
	fmt.Printf("\n6. %d Deployments of %s use its password, and someone saves a wrong one. Changes are staged.\n", apps, second)
	defer d.PlayPods(ctx, second, func(data map[string]string) bool { return data["password"] != typo })()
	var manifests []string
	for i := range apps {
		manifests = append(manifests, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%02d, annotations: {%s: "true"}},
  spec: {selector: {matchLabels: {app: a%[1]d}}, template: {metadata: {labels: {app: a%[1]d}},
    spec: {containers: [{name: app, image: app, envFrom: [{secretRef: {name: db}}]}]}}}}`, i+1, opv1.AnnotationAutoRestart))
	}
	_, applyErr := d.Kubectl(strings.Join(manifests, "\n---\n"), "apply", "-n", second, "-f", "-")
	_, patchErr := d.Kubectl("", "patch", "-n", second, "onepassworditem/db", "--type=merge", "-p", `{"spec":{"changes":{"strategy":"Staged","soak":"2s","timeout":"3s"}}}`)
	if err := errors.Join(applyErr, patchErr); err != nil {
		return err
	}
	for _, scene := range []struct {
		password, reason, text string
		restarted, healthy     int
	}{
		{"", opv1.ReasonSynced, "Before:", 0, apps},
		{typo, opv1.ReasonSynced, "One tries it, and fails:", 1, apps - 1},
		{"", opv1.ReasonUndone, "The change is undone:", 1, apps},
		{"corrected", opv1.ReasonSynced, "A good one reaches all:", apps, apps},
	} {
		if scene.password != "" {
			d.accounts[second].Set(vault, title, "password", scene.password)
		}
		var password string
		if err := testbed.Await(ctx, time.Minute, "the scene "+scene.text, func() (bool, error) {
			restarted, healthy, appsErr := d.countApps(ctx)
			data, dataErr := d.Data(ctx, second, "db")
			item := &opv1.OnePasswordItem{}
			err := errors.Join(appsErr, dataErr, d.Client.Get(ctx, client.ObjectKey{Namespace: second, Name: "db"}, item))
			password = data["password"]
			return restarted == scene.restarted && healthy == scene.healthy && item.Status.Ready().Reason == scene.reason, err
		}); err != nil {
			return err
		}
		fmt.Printf("   %-25s %2d restarted, %2d healthy, %-7s password=%s\n", scene.text, scene.restarted, scene.healthy, scene.reason+",", password)
	}
	return nil
}

func (d *demo) countApps(ctx context.Context) (restarted, healthy int, _ error) {
	var list appsv1.DeploymentList
	err := d.Client.List(ctx, &list, client.InNamespace(second))
	for _, app := range list.Items {
		if !strings.HasPrefix(app.Name, "app-") {
			continue
		}
		if app.Spec.Template.Annotations[opv1.AnnotationRollout] != "" {
			restarted++
		}
		if app.Status.ObservedGeneration == app.Generation && app.Status.AvailableReplicas > 0 {
			healthy++
		}
	}
	return restarted, healthy, err
}
