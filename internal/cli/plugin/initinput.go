package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"

	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/infra"
)

// The functions in this file read and check the secrets that init stores.

const (
	connectVariable, accountVariable = "OP_CONNECT_TOKEN", "OP_SERVICE_ACCOUNT_TOKEN"
	tokenSources                     = "set " + connectVariable + " or " + accountVariable + ", or name a file with --token-file, which takes - for standard input"
)

var errNoToken = errors.New("there is no token; " + tokenSources)

// readLimited reads a file, or with - the standard input.
func (s *setup) readLimited(name string) ([]byte, error) {
	in := s.In
	if name != "-" {
		file, err := os.Open(name) //nolint:gosec // The user names it.
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	content, err := io.ReadAll(io.LimitReader(in, corev1.MaxSecretSize+1))
	if len(content) > corev1.MaxSecretSize {
		return nil, fmt.Errorf("%s is larger than a Secret can be; check that it is the right file", name)
	}
	return content, err
}

// findToken returns the token as it was given, and where that was.
func (s *setup) findToken() (_ []byte, origin string, _ error) {
	forConnect, _ := s.env(connectVariable)
	forAccount, _ := s.env(accountVariable)
	switch terminal, isFile := s.In.(*os.File); {
	case s.tokenFile == "-":
		content, err := s.readLimited("-")
		return content, manifests.Stdin, err
	case s.tokenFile != "":
		content, err := s.readLimited(s.tokenFile)
		if err != nil {
			// The name may be a token.
			err = errors.New("the file of --token-file cannot be read; check its name and its size")
		}
		return content, s.tokenFile, err
	case forConnect != "" && forAccount != "" && !s.serviceAccount && s.credentialsFile == "":
		return nil, "", errors.New(connectVariable + " and " + accountVariable + " are both set; choose with --credentials FILE or --service-account")
	case forConnect != "" && !s.serviceAccount:
		return []byte(forConnect), connectVariable, nil
	case forAccount != "" && s.credentialsFile == "":
		return []byte(forAccount), accountVariable, nil
	case isFile && term.IsTerminal(int(terminal.Fd())) && !s.dryRun:
		_, _ = io.WriteString(s.ErrOut, "Paste the token, which is not shown: ")
		content, err := term.ReadPassword(int(terminal.Fd()))
		s.say("")
		return content, "what was pasted", err
	}
	return nil, "", errNoToken
}

// readSecrets checks the token, whose kind decides between Connect and a service account, and Connect's credentials file.
func (s *setup) readSecrets() error {
	content, origin, err := s.findToken()
	if errors.Is(err, errNoToken) && s.dryRun {
		s.say("No token was given, so it and the credentials are not checked.")
		return nil
	} else if err != nil {
		return err
	}
	s.token, err = credentials.ParseToken(content)
	if s.serviceAccount = s.serviceAccount || (errors.Is(err, credentials.ErrServiceAccount) && s.credentialsFile == ""); s.serviceAccount {
		s.token, err = credentials.ParseServiceAccount(content)
	}
	if err != nil {
		return fmt.Errorf("%s %w; nothing was stored", origin, err)
	} else if expired := connect.Expired(s.token); expired != nil {
		return fmt.Errorf("%s: %s", origin, expired.Message)
	} else if s.serviceAccount {
		return nil
	}

	name := cmp.Or(s.credentialsFile, infra.CredentialsKey)
	if content, err = s.readLimited(name); errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, "{") {
		return fmt.Errorf("there is no file %s; name the Connect server's credentials file with --credentials", name)
	} else if err != nil {
		return errors.New("the file of --credentials cannot be read; check its name and its size")
	}
	if s.credentials, err = credentials.ParseFile(content); err != nil {
		return fmt.Errorf("%s %w; download the server's %s from 1Password", name, err, infra.CredentialsKey)
	}
	return nil
}
