package main

// assumption is a row of the table in docs/contributing/verification.md, or a step of the operator.
type assumption struct {
	text, ifWrong string
	// hidden is why no run can check it.
	hidden string
}

const damages = "An adopted item is changed in other ways"

var (
	healthNamesLink = &assumption{text: "`/health` names the link to 1Password", ifWrong: "A lost link is never reported"}
	vaultMoves      = &assumption{
		text:    "Every edit changes the vault's `contentVersion`",
		ifWrong: "A change takes a minute. With a service account, it needs a refresh.",
	}
	itemMoves = &assumption{
		text:    "Every edit changes the item's `version` or `updatedAt` in the list",
		ifWrong: "A change takes six hours. With a service account, it needs a refresh.",
	}
	tagsShow = &assumption{
		text: "Lists show tags, and a change of tags is a new version", ifWrong: "Selections by tags fail or are late",
	}
	deletedAreGone = &assumption{
		text: "Deleted items are unlisted or have a `state`", ifWrong: "Such items keep being synced",
	}
	createdAtStays = &assumption{text: "`createdAt` never changes", ifWrong: "A path can move to an older item"}
	writesWork     = &assumption{
		text: "Items can be created and changed", ifWrong: "Pushes do not work, as when the server cannot reach 1Password",
	}
	writesShow      = &assumption{text: "A write is visible within 60 s", ifWrong: "An item is created twice"}
	refusalsAreTrue = &assumption{
		text: "A 4xx status other than 408 means that a write was not applied", ifWrong: "A generated value is replaced",
	}
	putKeepsRest    = &assumption{text: "PUT and the SDK keep the rest of an item", ifWrong: damages}
	patchKeepsRest  = &assumption{text: "PATCH changes only its target", ifWrong: damages}
	patchAdds       = &assumption{text: "PATCH can add fields and tags", ifWrong: "A Login cannot be adopted"}
	readOnlyGets403 = &assumption{text: "A read-only token gets 403", ifWrong: "An object shows a misleading Ready reason"}
	sdkErrorTexts   = &assumption{
		text:    "The SDK's error for a missing item has the text that its users quote",
		ifWrong: "An object shows a misleading Ready reason",
	}
	editorIsAnID = &assumption{text: "An item's `lastEditedBy` is a user's ID", ifWrong: "The record of a change names no editor"}

	operatorSyncs   = &assumption{text: "The operator syncs an item to a Secret", ifWrong: "It does not work with this server"}
	operatorFollows = &assumption{text: "The operator follows an edit", ifWrong: "Secrets keep old values"}
	operatorPushes  = &assumption{text: "The operator pushes a Secret and a generated value", ifWrong: "Pushes do not work"}
	operatorRotates = &assumption{text: "The operator rotates a value", ifWrong: "Rotation does not work"}

	operatorSteps = []*assumption{operatorSyncs, operatorFollows, operatorPushes, operatorRotates}
)

const (
	needsPods  = "it needs the server's pods"
	needsApp   = "the API cannot make that"
	needsOther = "it is about another program"
)

// assumptions are in the order of the table.
var assumptions = []*assumption{
	healthNamesLink, vaultMoves, itemMoves, tagsShow, deletedAreGone, createdAtStays, writesWork, writesShow,
	refusalsAreTrue, putKeepsRest, patchKeepsRest, patchAdds, readOnlyGets403, sdkErrorTexts, editorIsAnID,
	{"Connect starts in our pod with any UID, and OpenShift has the API group `security.openshift.io`",
		"The pods do not start", needsPods},
	{"`/health` shows a 1Password outage", "`UpstreamAvailable` stays true", needsPods},
	{"Connect works until SIGTERM, and fails reads with wrong credentials",
		"A change is late, or a Ready reason is misleading", needsPods},
	{"Archived items are unlisted or have a `state`", "Such items keep being synced", needsApp},
	{"A file is at least as long as its `size`", "Its item reports `ConnectUnavailable`", needsApp},
	{"PATCH keeps a passkey", "Adopting a Login destroys it", needsApp},
	{"Connect names an SSH key's parts `public_key`, `fingerprint` and `key_type`",
		"Manifests need other names with a service account", needsApp},
	{"An Environment's ID has 26 letters and digits, and reading one costs one request",
		"It cannot be named, or polls slow down later than planned", needsApp},
	{"An Argo Rollout's `status.restartedAt` shows the end of a restart",
		"As the first workload of a staged change, it fails", needsOther},
	{"External Secrets labels each Secret that it merges into", "The item needs the annotation `allow-merge`", needsOther},
}
