package web

import (
	"context"

	"paddock/supervisor/ops"
	"paddock/supervisor/remote"
	"paddock/supervisor/runner"
)

type remoteServer struct {
	Server string `json:"server,omitempty" jsonschema:"which of its remote servers, if it has several"`
}

type signInLink struct {
	URL string `json:"url,omitempty" jsonschema:"to open in a browser on this machine within ten minutes; absent if none was needed"`
}

// login returns the provider's link, and waits in the background for the browser to come back.
func (c *call) login(in remoteServer) (signInLink, error) {
	signIn, err := ops.SignInTo(c.ctx, c.state, c.name()+"."+in.Server, c.place())
	if err != nil {
		return signInLink{}, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(c.ctx))
	if earlier, waits := c.logins.Swap(signIn.TokenFile, cancel); waits {
		earlier.(context.CancelFunc)()
	}
	link, ended, log := make(chan string, 1), make(chan error, 1), c.state.Log(c.name())
	go func() {
		defer cancel()
		err := signIn.Login(ctx, remote.LoginOptions{Show: func(address string) { link <- address }})
		if ended <- err; err != nil && ctx.Err() == nil {
			log.Print(runner.LogSource, err.Error())
		}
	}()
	select {
	case address := <-link:
		return signInLink{address}, nil
	case err := <-ended:
		return signInLink{}, err
	}
}

func (c *call) logout(in remoteServer) (none, error) {
	signIn, err := ops.SignInTo(c.ctx, c.state, c.name()+"."+in.Server, c.place())
	if err == nil {
		_, err = signIn.Logout(c.ctx)
	}
	return none{}, err
}
