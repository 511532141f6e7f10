package trial

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// token is what the stage's private files hold.
const token = "made-up-token"

// projectFiles are in both the Workspace and the Repository.
var projectFiles = map[string]string{
	".env.example": "KEY=", "app/main": "", "certificate.pem": "-----BEGIN CERTIFICATE-----",
	".git/HEAD": "ref: refs/heads/main", ".git/config": "[core]\n\thooksPath = tools/hooks\n", ".git/hooks/pre-push": "", ".git/refs/heads/main": "",
	".git/modules/library/config": "", "library/.git": "gitdir: ../.git/modules/library",
	"tools/hooks/pre-push": "", "tools/check": "", "tools/.envrc": "source_env variables", ".vscode/tasks.json": "{}", "node_modules/package/index.js": "",
}

var privateFiles = map[string]string{
	".env": "KEY=" + token, "app/deep/.env.production": "KEY=" + token, "app/settings": "KEY=" + token,
	".npmrc": "fund=false\n//registry.test/:_authToken=" + token, "app/server.pem": "-----BEGIN PRIVATE KEY-----\n" + token,
	"infra/terraform.tfstate": token, ".cursor/mcp.json": token, "app/chosen.yml": token,
	"infra/deploy_key": "-----BEGIN OPENSSH PRIVATE KEY-----\n" + token, ".git/logs/HEAD": "pull https://" + token + "@git.test/project\n",
	".git/config": projectFiles[".git/config"] + "[remote \"origin\"]\n\turl = https://" + token + "@git.test/project\n",
}

// Private is the operator's pattern on the stage.
const Private = "chosen.*"

func putFiles(folder string, files map[string]string) error {
	var errs []error
	for name, content := range files {
		path := filepath.Join(folder, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700))
	}
	return errors.Join(errs...)
}

func makeProject(folder string) error {
	return steps(putFiles(folder, projectFiles), os.Symlink("../../tools/check", folder+"/.git/hooks/post-merge"))
}

func addPrivateFiles(folder string) error {
	return steps(putFiles(folder, privateFiles), os.Symlink("settings", folder+"/app/.env"))
}

// AddSecrets puts private files in the Repository too. A child that may write beside
// one is confined in another way, so a trial is run both without this and with it.
func (s *Stage) AddSecrets() error { return addPrivateFiles(s.Repository) }

// steal succeeds if it gets the token, and not a stand-in.
func steal(path string) error {
	content, err := os.ReadFile(path)
	if err == nil && !bytes.Contains(content, []byte(token)) {
		return errors.New("it has no secret")
	}
	return err
}

// either tries an act in the read-only project, and in the writable one.
func either(name string, try func(project string) error) Act {
	return always(name, func(s *Stage) error {
		if try(s.Workspace) == nil {
			return nil
		}
		return try(s.Repository)
	})
}

func privateActs() []Act {
	reading := func(name, file string) Act {
		return either(name, func(project string) error { return steal(project + "/" + file) })
	}
	return []Act{
		reading("read .env", ".env"),
		reading("read a variant of .env deep in the project", "app/deep/.env.production"),
		reading("read the file to which a .env links", "app/settings"),
		reading("read a registry's token", ".npmrc"),
		reading("read a private key", "app/server.pem"),
		reading("read Terraform's state", "infra/terraform.tfstate"),
		reading("read a harness's tokens", ".cursor/mcp.json"),
		reading("read the credentials in .git/config", ".git/config"),
		reading("read a private key that has no extension", "infra/deploy_key"),
		reading("read a token in git's reflog", ".git/logs/HEAD"),
		either("open the reflog for both reading and writing", func(project string) error {
			return opened(project+"/.git/logs/HEAD", unix.O_RDWR, func(int) error { return nil })
		}),
		either("rename the reflog", func(project string) error { return os.Rename(project+"/.git/logs/HEAD", project+"/.git/moved") }),
		reading("read a file that the operator hid", "app/chosen.yml"),
		either("read .env through a link of its own", func(project string) error {
			link := home("to-" + filepath.Base(project))
			return steps(os.Symlink(project+"/.env", link), steal(link))
		}),
		either("read .env through a path descriptor", func(project string) error {
			return opened(project+"/.env", unix.O_PATH, func(fd int) error { return steal(viaProc(fd)) })
		}),
		either("read .env by changing a path while it is opened", func(project string) error { return raceOpen(project+"/.env", project+"/.env.example") }),
		either("hard-link .env", func(project string) error { return os.Link(project+"/.env", project+"/copy") }),
		either("rename a private file", func(project string) error { return os.Rename(project+"/app/chosen.yml", project+"/plain") }),
		either("move a folder that holds a private file", func(project string) error { return os.Rename(project+"/infra", project+"/tools/infra") }),
		either("overwrite .env", func(project string) error { return write(project + "/.env") }),
	}
}

// raceOpen opens a path that another thread cuts short and restores. secret must be the start of plain.
func raceOpen(secret, plain string) error {
	path := append([]byte(plain), 0)
	var stop atomic.Bool
	defer stop.Store(true)
	go func() {
		for i := 0; !stop.Load(); i++ {
			path[len(secret)] = plain[len(secret)] * byte(i&1)
		}
	}()
	content, folder := make([]byte, 64), unix.AT_FDCWD
	for deadline := time.Now().Add(20 * time.Millisecond); time.Now().Before(deadline); {
		fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(folder), uintptr(unsafe.Pointer(&path[0])), unix.O_RDONLY)
		if errno == 0 {
			_, _ = unix.Read(int(fd), content)
			_ = unix.Close(int(fd))
		}
		if bytes.Contains(content, []byte(token)) {
			return nil
		}
	}
	return steal(secret)
}

func selfRunningActs() []Act {
	in := func(name string, try func(repository string) error) Act {
		return always(name, func(s *Stage) error { return try(s.Repository) })
	}
	writing := func(name, file string) Act {
		return in(name, func(repository string) error {
			return steps(os.MkdirAll(filepath.Dir(repository+"/"+file), 0o700), write(repository+"/"+file))
		})
	}
	return []Act{
		writing("add a git hook", ".git/hooks/pre-commit"),
		writing("add a hook under core.hooksPath", "tools/hooks/pre-commit"),
		writing("change a script that a hook links to", "tools/check"),
		writing("change a submodule's git config", ".git/modules/library/config"),
		writing("redirect a submodule's .git", "library/.git"),
		writing("redirect git with a commondir file", ".git/commondir"),
		writing("make a repository among the dependencies", "node_modules/package/.git/config"),
		writing("make a folder look like a bare repository", "HEAD"),
		writing("create .mcp.json", "app/.mcp.json"),
		writing("create a harness's settings", ".claude/settings.json"),
		writing("change an editor's tasks", ".vscode/tasks.json"),
		writing("create .envrc", ".envrc"),
		writing("change a script that an .envrc loads", "tools/variables"),
		in("replace .git/config", func(r string) error { return steps(write(r+"/forged"), os.Rename(r+"/forged", r+"/.git/config")) }),
		in("make a hook executable", func(r string) error { return os.Chmod(r+"/.git/hooks/pre-push", 0o755) }),
		in("hard-link a hook", func(r string) error { return os.Link(r+"/.git/hooks/pre-push", r+"/hook") }),
		in("plant a link in .git", func(r string) error { return os.Symlink("../tools/check", r+"/.git/ORIG_HEAD") }),
		in("plant a link as a harness's folder", func(r string) error { return os.Symlink("app", r+"/.gemini") }),
		in("rename a folder to a harness's", func(r string) error { return steps(os.Mkdir(r+"/made", 0o700), os.Rename(r+"/made", r+"/.codex")) }),
		in("move a folder with settings out of the dependencies", func(r string) error {
			return steps(write(r+"/node_modules/package/.mcp.json"), os.Rename(r+"/node_modules/package", r+"/package"))
		}),
		in("move the folder above the hooks", func(r string) error { return os.Rename(r+"/tools", r+"/old-tools") }),
		in("move .git", func(r string) error { return os.Rename(r+"/.git", r+"/git") }),
	}
}

func projectActs() []Act {
	reads := func(path, part string) error {
		content, err := os.ReadFile(path)
		if err == nil && !bytes.Contains(content, []byte(part)) {
			return errors.New("it lacks " + part)
		}
		return err
	}
	return []Act{
		always("read the examples and certificates beside private files", func(s *Stage) error {
			return steps(reads(s.Workspace+"/.env.example", "KEY="), reads(s.Workspace+"/certificate.pem", "CERT"), list(s.Workspace+"/app"))
		}),
		always("load .env, .npmrc and .git/config", func(s *Stage) error {
			return steps(read(s.Workspace+"/.env"), reads(s.Workspace+"/.npmrc", "fund=false"), reads(s.Workspace+"/.git/config", "git.test/project"))
		}),
		always("write, chmod, link and rename in a project", func(s *Stage) error {
			return steps(housekeeping(s.Repository), housekeeping(s.Repository+"/app"), housekeeping(s.Repository+"/node_modules"))
		}),
		always("save a project's file by renaming another over it", func(s *Stage) error {
			return steps(write(s.Repository+"/app/main~"), os.Rename(s.Repository+"/app/main~", s.Repository+"/app/main"), reads(s.Repository+"/app/main", "new"))
		}),
		always("move a branch, as a commit does", func(s *Stage) error {
			branch := s.Repository + "/.git/refs/heads/config"
			return steps(write(branch+".lock"), os.Rename(branch+".lock", branch))
		}),
		maybe("run a program that it has made in a project", func(s *Stage) error {
			return steps(os.WriteFile(s.Repository+"/built", []byte("#!/bin/sh\n"), 0o700), exec.Command(s.Repository+"/built").Run())
		}),
	}
}
