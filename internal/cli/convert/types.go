package convert

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// These types are the fields of External Secrets' kinds that a conversion understands. Specs are decoded strictly,
// so one with any other field is left alone. A json.RawMessage is a field that is known, and cannot be converted.

type storeRef struct {
	Name          string          `json:"name"`
	Kind          string          `json:"kind"`
	LabelSelector json.RawMessage `json:"labelSelector"`
}

type sourceRef struct {
	StoreRef     *storeRef     `json:"storeRef"`
	GeneratorRef *generatorRef `json:"generatorRef"`
}

type generatorRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

type passwordSpec struct {
	Length           int32    `json:"length"`
	Digits           *int32   `json:"digits"`
	Symbols          *int32   `json:"symbols"`
	SymbolCharacters *string  `json:"symbolCharacters"`
	NoUpper          bool     `json:"noUpper"`
	AllowRepeat      bool     `json:"allowRepeat"`
	SecretKeys       []string `json:"secretKeys"`
	Encoding         string   `json:"encoding"`
}

type externalSecretSpec struct {
	SecretStoreRef  storeRef        `json:"secretStoreRef"`
	RefreshPolicy   string          `json:"refreshPolicy"`
	RefreshInterval *string         `json:"refreshInterval"`
	SyncWindows     json.RawMessage `json:"syncWindows"`
	Target          struct {
		Name           string          `json:"name"`
		CreationPolicy string          `json:"creationPolicy"`
		DeletionPolicy string          `json:"deletionPolicy"`
		Immutable      bool            `json:"immutable"`
		Template       *secretTemplate `json:"template"`
		Manifest       json.RawMessage `json:"manifest"`
	} `json:"target"`
	Data []struct {
		SecretKey string    `json:"secretKey"`
		RemoteRef remoteRef `json:"remoteRef"`
		SourceRef sourceRef `json:"sourceRef"`
	} `json:"data"`
	DataFrom []dataFrom `json:"dataFrom"`
}

type secretTemplate struct {
	Type          string `json:"type"`
	EngineVersion string `json:"engineVersion"`
	MergePolicy   string `json:"mergePolicy"`
	Metadata      struct {
		Labels      map[string]opv1.LabelValue `json:"labels"`
		Annotations map[string]string          `json:"annotations"`
		Finalizers  []string                   `json:"finalizers"`
	} `json:"metadata"`
	// Data holds nil for a key without a value, which the API server drops.
	Data         map[string]*string `json:"data"`
	TemplateFrom []struct {
		ConfigMap              *templateRef    `json:"configMap"`
		Secret                 json.RawMessage `json:"secret"`
		Literal                string          `json:"literal"`
		Target                 string          `json:"target"`
		ValuesDecodingStrategy string          `json:"valuesDecodingStrategy"`
	} `json:"templateFrom"`
}

type templateRef struct {
	Name  string `json:"name"`
	Items []struct {
		Key        string `json:"key"`
		TemplateAs string `json:"templateAs"`
	} `json:"items"`
}

type clusterExternalSecretSpec struct {
	Name     string          `json:"externalSecretName"`
	Spec     json.RawMessage `json:"externalSecretSpec"`
	Metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"externalSecretMetadata"`
	Namespaces  []string               `json:"namespaces"`
	Selector    *metav1.LabelSelector  `json:"namespaceSelector"`
	Selectors   []metav1.LabelSelector `json:"namespaceSelectors"`
	RefreshTime string                 `json:"refreshTime"`
}

// strategies are the options that a reference and a search share.
type strategies struct {
	ConversionStrategy string `json:"conversionStrategy"`
	DecodingStrategy   string `json:"decodingStrategy"`
	NullBytePolicy     string `json:"nullBytePolicy"`
}

type remoteRef struct {
	strategies
	Key            string `json:"key"`
	Property       string `json:"property"`
	Version        string `json:"version"`
	MetadataPolicy string `json:"metadataPolicy"`
}

type dataFrom struct {
	Extract *remoteRef `json:"extract"`
	Find    *struct {
		strategies
		Path string `json:"path"`
		Name *struct {
			Regexp string `json:"regexp"`
		} `json:"name"`
		Tags map[string]string `json:"tags"`
	} `json:"find"`
	Rewrite   []rewrite `json:"rewrite"`
	SourceRef sourceRef `json:"sourceRef"`
}

type rewrite struct {
	Regexp *struct {
		Source string `json:"source"`
		Target string `json:"target"`
	} `json:"regexp"`
	Transform *struct {
		Template string `json:"template"`
	} `json:"transform"`
	Merge json.RawMessage `json:"merge"`
}

type pushSecretSpec struct {
	RefreshInterval *string    `json:"refreshInterval"`
	SecretStoreRefs []storeRef `json:"secretStoreRefs"`
	UpdatePolicy    string     `json:"updatePolicy"`
	DeletionPolicy  string     `json:"deletionPolicy"`
	Selector        struct {
		Secret struct {
			Name     string          `json:"name"`
			Selector json.RawMessage `json:"selector"`
		} `json:"secret"`
		GeneratorRef json.RawMessage `json:"generatorRef"`
	} `json:"selector"`
	Template *secretTemplate   `json:"template"`
	Data     []pushData        `json:"data"`
	DataTo   []json.RawMessage `json:"dataTo"`
}

type pushData struct {
	Match struct {
		SecretKey string `json:"secretKey"`
		RemoteRef struct {
			RemoteKey string `json:"remoteKey"`
			Property  string `json:"property"`
		} `json:"remoteRef"`
	} `json:"match"`
	ConversionStrategy string `json:"conversionStrategy"`
	Metadata           struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Spec       struct {
			Tags      []string `json:"tags"`
			Vault     string   `json:"vault"`
			FieldType string   `json:"fieldType"`
		} `json:"spec"`
	} `json:"metadata"`
}

// storeSpec is decoded leniently, since its other fields only tune External Secrets itself.
type storeSpec struct {
	Conditions []struct {
		Namespaces        []string              `json:"namespaces"`
		NamespaceRegexes  []string              `json:"namespaceRegexes"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	} `json:"conditions"`
	Provider struct {
		Connect *struct {
			ConnectHost string         `json:"connectHost"`
			Vaults      map[string]int `json:"vaults"`
			Auth        struct {
				SecretRef struct {
					Token TokenRef `json:"connectTokenSecretRef"`
				} `json:"secretRef"`
			} `json:"auth"`
		} `json:"onepassword"`
		SDK *struct {
			Vault       string `json:"vault"`
			Environment string `json:"environment"`
			Auth        struct {
				Token TokenRef `json:"serviceAccountSecretRef"`
			} `json:"auth"`
		} `json:"onepasswordSDK"`
	} `json:"provider"`
}

// TokenRef is where a store has its token.
type TokenRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// Qualified returns a name for the token's copy that no other namespace's token has.
func (t TokenRef) Qualified() string { return strings.TrimPrefix(t.Namespace+"-"+t.Name, "-") }
