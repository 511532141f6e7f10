version: "2"

run:
  timeout: 10m

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets:
      - std-error-handling # unchecked Close, Flush, Remove and printing
      - common-false-positives

  settings:
    errcheck:
      exclude-functions:
        - golang.org/x/sys/unix.Close
        - syscall.Close
    errorlint:
      errorf: false # %v keeps a cause out of the API on purpose
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming

    # Which room may import which. In lax mode an import is refused when its
    # longest match is under deny; a trailing $ matches one package exactly.
    depguard:
      # Any room may import the leaves bounded, credential, endpoint, paths and plain.
      rules:
        capability:
          list-mode: lax
          files: ["${config-path}/capability/**"]
          allow: [paddock/capability, &bounded paddock/manifest/bounded, &paths paddock/sandbox/paths, &plain paddock/manifest/plain]
          deny:
            - { pkg: paddock/, desc: capability imports no other room }
        manifest:
          list-mode: lax
          files: ["${config-path}/manifest/**"]
          allow: [paddock/manifest, paddock/capability, *paths]
          deny:
            - { pkg: paddock/, desc: manifest imports only capability }
        sandbox:
          list-mode: lax
          files: ["${config-path}/sandbox/**"]
          allow: [paddock/sandbox, paddock/capability/endpoint, *bounded, *plain]
          deny:
            - { pkg: paddock/, desc: sandbox imports no other room }
        mcpbridge:
          list-mode: lax
          files: ["${config-path}/mcpbridge/**"]
          allow: [paddock/mcpbridge, paddock/manifest/secret/credential, *bounded, *paths, *plain]
          deny:
            - { pkg: paddock/, desc: mcpbridge imports no other room }
        supervisor:
          list-mode: lax
          files: ["${config-path}/supervisor/*.go"]
          allow: [paddock/sandbox, paddock/supervisor$, *bounded, *plain]
          deny:
            - { pkg: paddock/, desc: supervisor itself imports only sandbox }
        store:
          list-mode: lax
          files: ["${config-path}/supervisor/store/**"]
          allow: [paddock/supervisor/store, paddock/supervisor/plugin$, paddock/supervisor/project, paddock/supervisor/nilmap, paddock/supervisor/filemark]
          deny:
            - { pkg: paddock/supervisor, desc: store imports only the model }
        model:
          list-mode: lax
          files: ["${config-path}/supervisor/plugin/**", "!$test"]
          allow: [paddock/supervisor/definitions, paddock/supervisor/project, paddock/supervisor/nilmap, paddock/supervisor/pluginlog]
          deny:
            - { pkg: paddock/supervisor, desc: the model knows nothing of storage or processes }
            - { pkg: os, desc: the model is pure }
        serving:
          list-mode: lax
          files: ["${config-path}/supervisor/session/*.go", "${config-path}/supervisor/runner/**", "${config-path}/supervisor/state/**", "!$test"]
          deny:
            - { pkg: paddock/supervisor/ops, desc: what serves plugins does not change them }
        policy:
          list-mode: lax
          files: ["${config-path}/supervisor/policy/**"]
          allow: [paddock/capability, paddock/manifest, paddock/sandbox, paddock/supervisor/policy, paddock/supervisor/plugin$, paddock/supervisor/project]
          deny:
            - { pkg: paddock/, desc: "policy imports only the model, capability, manifest and sandbox" }
        session:
          list-mode: lax
          files: [$all, "!${config-path}/cmd/**", "!${config-path}/supervisor/session/**"]
          deny:
            - { pkg: paddock/supervisor/session, desc: session wires the rest together; only cmd imports it }
        cmd:
          list-mode: lax
          files: [$all, "!${config-path}/cmd/**"]
          deny:
            - { pkg: paddock/cmd, desc: no room imports cmd }
        flags:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/cmd/**"]
          deny:
            - { pkg: flag$, desc: flags belong in cmd }
            - { pkg: github.com/spf13/cobra, desc: flags belong in cmd }
            - { pkg: github.com/spf13/pflag, desc: flags belong in cmd }
