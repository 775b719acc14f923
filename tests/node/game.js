// Calls every method of the official client against a sidecar whose server has the counter "rooms",
// the list "players" and room for players. A method that the client has and this file misses fails the run.
const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const AgonesSDK = require("@google-cloud/agones-sdk");

const uncalled = new Set();

function tracked(client, level) {
  const prototype = Object.getPrototypeOf(client);
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    if (name !== "constructor" && typeof value === "function") {
      uncalled.add(`${level}.${name}`);
      client[name] = (...parameters) => {
        uncalled.delete(`${level}.${name}`);
        return value.apply(client, parameters);
      };
    }
  }
  return client;
}

async function until(what, condition) {
  for (const deadline = Date.now() + 20000; !(await condition()); await sleep(20)) {
    assert.ok(Date.now() < deadline, `timed out waiting for ${what}`);
  }
}

async function lifecycle(sdk, seen) {
  const state = async () => (await sdk.getGameServer()).status.state;
  await sdk.ready();
  assert.equal(await state(), "Ready");
  await sdk.reserve(3);
  assert.equal(await state(), "Reserved");
  await until("the reservation's end", async () => (await state()) === "Ready");
  await sdk.allocate();
  assert.equal(await state(), "Allocated");

  await assert.rejects(sdk.setLabel("map", "has space"), { code: 3, details: /^invalid label/ });
  await sdk.setLabel("map", "dust");
  await sdk.setAnnotation("motd", "Grüße, 世界");
  await until("the annotation", () =>
    new Map(seen.at(-1).objectMeta.annotationsMap).get("agones.dev/sdk-motd") === "Grüße, 世界");
  const { objectMeta, status } = await sdk.getGameServer();
  assert.equal(new Map(objectMeta.labelsMap).get("agones.dev/sdk-map"), "dust");
  assert.ok(objectMeta.uid && objectMeta.creationTimestamp > 0 && status.address && status.portsList[0].port > 0);
}

async function counters(beta) {
  await beta.setCounterCapacity("rooms", 20);
  await beta.setCounterCount("rooms", 5);
  await beta.incrementCounter("rooms", 4);
  await beta.decrementCounter("rooms", 2);
  await assert.rejects(beta.incrementCounter("rooms", 14), { code: 2, details: /^out of range/ });
  await assert.rejects(beta.getCounterCount("none"), { code: 2, details: /^counter not found/ });
  assert.deepEqual([await beta.getCounterCount("rooms"), await beta.getCounterCapacity("rooms")], [7, 20]);
}

async function lists(beta) {
  await assert.rejects(beta.deleteListValue("players", "a"), { code: 2, details: /^not found/ });
  await beta.setListCapacity("players", 2);
  await beta.appendListValue("players", "a");
  await assert.rejects(beta.appendListValue("players", "a"), { details: /^already exists/ });
  await beta.appendListValue("players", "b");
  await assert.rejects(beta.appendListValue("players", "c"), { details: /^out of range/ });
  await beta.deleteListValue("players", "a");
  assert.deepEqual([await beta.listContains("players", "a"), await beta.listContains("players", "b")], [false, true]);
  assert.deepEqual([await beta.getListLength("players"), await beta.getListCapacity("players")], [1, 2]);
  assert.deepEqual(await beta.getListValues("players"), ["b"]);
}

async function players(alpha) {
  await alpha.setPlayerCapacity(2);
  const joined = [];
  for (const id of ["a", "a", "b"]) joined.push(await alpha.playerConnect(id));
  assert.deepEqual(joined, [true, false, true]);
  await assert.rejects(alpha.playerConnect("c"), { details: /^players are already at capacity/ });
  assert.deepEqual([await alpha.playerDisconnect("a"), await alpha.playerDisconnect("a")], [true, false]);
  assert.deepEqual([await alpha.isPlayerConnected("a"), await alpha.isPlayerConnected("b")], [false, true]);
  assert.deepEqual([await alpha.getPlayerCount(), await alpha.getPlayerCapacity()], [1, 2]);
  assert.deepEqual(await alpha.getConnectedPlayers(), ["b"]);
}

async function main() {
  const sdk = tracked(new AgonesSDK(), "stable");
  tracked(sdk.beta, "beta");
  tracked(sdk.alpha, "alpha");
  await sdk.connect();
  sdk.health(assert.ifError);
  const pings = setInterval(() => sdk.health(assert.ifError), 100);
  const seen = [];
  sdk.watchGameServer((server) => seen.push(server), () => {});
  await until("the watch's first event", () => seen.length);
  // The test starts the health checks now, so that only these pings keep the server healthy.
  console.log("pinging");
  const healthy = sleep(3500);

  await lifecycle(sdk, seen);
  await counters(sdk.beta);
  await lists(sdk.beta);
  await players(sdk.alpha);
  await healthy;
  await sdk.shutdown();
  await until("Shutdown", () => seen.at(-1).status.state === "Shutdown");
  const states = seen.map((server) => server.status.state).filter((state, at, all) => state !== all[at - 1]);
  assert.deepEqual(states, ["Scheduled", "Ready", "Reserved", "Ready", "Allocated", "Shutdown"]);
  clearInterval(pings);
  sdk.close();
  assert.deepEqual([...uncalled], []);
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
