package workload

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file reads the annotations of Stakater's Reloader.

const reloaderDomain = "reloader.stakater.com/"

// Reloader's annotations on a Secret.
const (
	// AnnotationReloaderMatch makes it one that workloads with the annotation search restart for.
	AnnotationReloaderMatch = reloaderDomain + "match"
	// AnnotationReloaderIgnore keeps Reloader from restarting anything for it.
	AnnotationReloaderIgnore = reloaderDomain + "ignore"
)

const (
	reloaderAuto       = reloaderDomain + "auto"
	reloaderSecretAuto = "secret." + reloaderDomain + "auto"
	reloaderReload     = "secret." + reloaderDomain + "reload"
	reloaderSearch     = reloaderDomain + "search"
	reloaderExclude    = "secrets.exclude." + reloaderDomain + "reload"
)

// maxReloadList bounds the work for a tenant's regular expressions.
const maxReloadList = 4096

// ReloaderAnnotations returns those that decide, as text to compare. It is empty without any.
func (w Workload) ReloaderAnnotations() string {
	var all []string
	for _, key := range []string{reloaderAuto, reloaderSecretAuto, reloaderReload, reloaderSearch, reloaderExclude} {
		if value := w.annotation(key); value != "" {
			all = append(all, key+"="+value)
		}
	}
	return strings.Join(all, " ")
}

// ReloadsByName reports whether the workload names Secrets to restart for, which it need not use.
func (w Workload) ReloadsByName() bool { return w.annotation(reloaderReload) != "" }

// DependsOn reports whether the workload uses a Secret, or names it for Reloader.
func (w Workload) DependsOn(secret string) bool {
	return slices.Contains(w.Secrets(), secret) || w.namesForReloader(secret)
}

func (w Workload) namesForReloader(secret string) bool {
	list := w.annotation(reloaderReload)
	return len(list) <= maxReloadList && slices.ContainsFunc(entriesOf(list), func(pattern string) bool {
		matches, _ := regexp.MatchString("^(?:"+pattern+")$", secret)
		return matches
	})
}

// AsksReloader reports whether Reloader would restart the workload for a Secret. matches means that the Secret has
// AnnotationReloaderMatch.
func (w Workload) AsksReloader(secret string, matches bool) bool {
	isOn := func(annotation string) bool {
		on, _ := strconv.ParseBool(w.annotation(annotation))
		return on
	}
	forUsed := isOn(reloaderAuto) || isOn(reloaderSecretAuto) || (matches && isOn(reloaderSearch))
	asks := (forUsed && slices.Contains(w.Secrets(), secret)) || w.namesForReloader(secret)
	return asks && !slices.Contains(entriesOf(w.annotation(reloaderExclude)), secret)
}

func entriesOf(list string) (entries []string) {
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
