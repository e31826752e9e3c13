package trust_test

import (
	"fmt"
	"log"

	"github.com/counterfoil-dev/counterfoil/trust"
)

func ExamplePolicy_Marshal() {
	key, err := trust.ParseKey("ed25519:7a0cf100ca4449148caa92ff8b6fbac3655e451dc71378e30d9bf9b01b33db0d")
	if err != nil {
		log.Fatal(err)
	}
	policy := trust.Policy{Keys: []trust.Signer{
		{Key: key, Name: "prod", Roles: []trust.Role{trust.RoleIssuer}, Status: trust.StatusActive},
	}}
	file, err := policy.Marshal()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(file))
	// Output:
	// {
	//   "dbom_trust": 1,
	//   "min_signatures": 1,
	//   "require_log": false,
	//   "keys": [
	//     {
	//       "key": "ed25519:7a0cf100ca4449148caa92ff8b6fbac3655e451dc71378e30d9bf9b01b33db0d",
	//       "name": "prod",
	//       "roles": [
	//         "issuer"
	//       ],
	//       "status": "active"
	//     }
	//   ],
	//   "logs": []
	// }
}
