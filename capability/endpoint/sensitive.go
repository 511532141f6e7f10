package endpoint

import (
	"path"
	"strings"
)

// Sensitive says what e is, if Paddock must never suggest granting it. Otherwise it returns "".
func (e Endpoint) Sensitive() string {
	switch e.Host {
	case "169.254.169.254", "fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16",
		"metadata", "metadata.google.internal", "metadata.goog", "metadata.tencentyun.com", "instance-data", "instance-data.ec2.internal":
		return "a cloud's metadata service, which hands out the machine's credentials"
	}
	switch address, isAddress := e.Address(); {
	case address.IsLinkLocalUnicast():
		return "a link-local address"
	case isAddress && !e.IsLocal() && (!address.IsGlobalUnicast() || address.Is4() && address.As4()[0] == 0):
		return "not one host's address"
	case e.IsLocal() && (e.Port == 2375 || e.Port == 2376):
		return "Docker's port, which gives control of this machine"
	}
	return ""
}

// sensitiveSockets are matched against each element of a socket's path.
var sensitiveSockets = []struct{ what, patterns string }{
	{"a container or virtual machine manager's socket, which gives control of this machine",
		"docker docker*.sock .docker .colima .lima .rd containerd containerd.sock* podman podman*.sock crio crio.sock buildkit " +
			"libvirt lxd incus kubelet k3s snapd*.socket"},
	{"a display's socket, through which a program sees your screen and types as you",
		".x11-unix .ice-unix wayland-* sway-ipc.* i3 hypr niri.* .ydotool_socket"},
	{"a key agent's socket, through which a program signs in as you",
		"ssh-* .ssh *agent*.sock* agent.* s.gpg-agent* gnupg .gnupg keyring gcr .1password git-credential-cache .git-credential-cache credential pcscd"},
	{"a terminal's or editor's socket, through which a program runs commands as you",
		"tmux-* screen .screen zellij* kitty* wezterm alacritty-* nvim* emacs* vscode-*"},
	{"a system service's socket, through which a program runs commands outside the sandbox",
		"dbus dbus-* bus systemd tailscale tailscaled.sock daemon-socket supervisor.sock .pm2"},
}

// SensitiveSocket is [Endpoint.Sensitive] for the path of a unix socket.
func SensitiveSocket(socket string) string {
	elements := strings.Split(strings.ToLower(socket), "/")
	for _, kind := range sensitiveSockets {
		for pattern := range strings.FieldsSeq(kind.patterns) {
			for _, element := range elements {
				if matches, _ := path.Match(pattern, element); matches {
					return kind.what
				}
			}
		}
	}
	if strings.HasPrefix(strings.TrimPrefix(socket, "/var"), "/run/user/") {
		return "a socket of your desktop session, through which a program may act as you"
	}
	return ""
}
