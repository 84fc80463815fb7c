// The benchmark's handlers for Restate. Usage: restate_service.js PORT
const http2 = require("node:http2");
const restate = require("@restatedev/restate-sdk");

let noted = 0;

const ledger = restate.service({
  name: "ledger",
  handlers: {
    note: async () => {
      noted += 1;
    },
    count: async () => noted,
  },
});

const account = restate.object({
  name: "account",
  handlers: {
    deposit: async (context, amount) => {
      const balance = ((await context.get("balance")) ?? 0) + amount;
      context.set("balance", balance);
      context.serviceSendClient(ledger).note({ account: context.key, balance });
      return balance;
    },
  },
});

http2
  .createServer(restate.createEndpointHandler({ services: [account, ledger] }))
  .listen(Number(process.argv[2]), "127.0.0.1", () => console.log("ready"));
