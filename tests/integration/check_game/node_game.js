// A game on the official client. With the argument "reconnects", it replaces the streams that a sidecar's restart breaks.
const AgonesSDK = require("@google-cloud/agones-sdk");

const reconnects = process.argv[2] === "reconnects";
let sdk;

function connect() {
  sdk = new AgonesSDK();
  sdk.watchGameServer(
    (server) => console.log(server.status.state),
    () => reconnects && setTimeout(connect, 200),
  );
}

process.on("SIGTERM", () => process.exit(0));
connect();
sdk.connect().then(() => {
  setInterval(() => sdk.health(() => {}), 100);
  return sdk.ready();
});
