package console

import "github.com/counterfoil-dev/counterfoil/internal/front/signin"

// reviewRoutes are those of reviews, signing in and credentials.
func (c *Console) reviewRoutes() map[string]Route {
	return map[string]Route{
		"GET /sign-in":               {signin.Anyone, c.handle(c.signIn)},
		"POST /sign-in":              {signin.Anyone, c.handle(c.signInByPaste)},
		"GET /sign-in/start":         {signin.Anyone, c.handle(c.beginSignIn)},
		"GET " + signin.CallbackPath: {signin.Anyone, c.handle(c.finishSignIn)},

		"POST /sign-out":                     {signin.Viewer, c.handle(c.signOut)},
		"GET /plans":                         {signin.Viewer, c.handle(c.afterPreload(c.queue))},
		"GET /plans/{id}":                    {signin.Viewer, c.handle(c.afterPreload(c.plan))},
		"GET /plans/{id}/{form}":             {signin.Viewer, c.handle(c.backToPlan)},
		"GET /plans/{id}/reasons/{decision}": {signin.Viewer, c.handle(c.downloadReason)},
		"GET /connections":                   {signin.Viewer, c.handle(c.connections)},
		"GET /people":                        {signin.Viewer, c.handle(c.people)},

		"POST /plans":              {signin.Approver, c.submit(c.propose)},
		"POST /plans/{id}/reveal":  {signin.Approver, c.handle(c.plan)},
		"POST /plans/{id}/approve": {signin.Approver, c.submit(c.approve)},
		"POST /plans/{id}/reject":  {signin.Approver, c.submit(c.reject)},
		"POST /plans/{id}/apply":   {signin.Approver, c.submit(c.apply)},
		"POST /plans/{id}/dismiss": {signin.Approver, c.submit(c.dismiss)},
		"POST /plans/{id}/judge":   {signin.Approver, c.submit(c.judgeAgain)},

		"POST /tokens":        {signin.Admin, c.submit(c.createToken)},
		"POST /tokens/revoke": {signin.Admin, c.submit(c.revokeToken)},
		"POST /people":        {signin.Admin, c.submit(c.createLink)},
		"POST /people/revoke": {signin.Admin, c.submit(c.revokeLink)},
	}
}
