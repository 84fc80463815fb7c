#include "tests/mqtt/rig.h"

#include <stdexcept>

namespace weir::test {
namespace {

std::string address_at(int node, int port) { return fmt::format("n{}:{}", node, port); }

}  // namespace

INSTANTIATE_TEST_SUITE_P(Mqtt, Both, testing::Bool(),
                         [](const auto& version) { return version.param ? "v5" : "v3"; });

Peer::Peer(sim::World& world, sim::Process& process, int node, Speech spoken)
    : speech(spoken), world_(world) {
  line.emplace(process.environment().network, address_at(node, 1883), speech,
               Line::Events{[this](const Heard& heard) { inbox_.push_back(heard); },
                            [this] { closed = true; }});
}

Heard Peer::next(Kind kind) {
  world_.run_until([this] { return !inbox_.empty() || closed; });
  const Heard heard = inbox_.empty() ? Heard() : inbox_.front();
  if (heard.kind != kind) {
    throw std::runtime_error(fmt::format("{} came in place of {}: {:#x} {:?}",
                                         to_string(heard.kind), to_string(kind), heard.code,
                                         heard.properties));
  }
  inbox_.pop_front();
  return heard;
}

std::vector<Heard> Peer::rest() {
  world_.run_for(1s);
  const std::deque<Heard> all = std::exchange(inbox_, {});
  return {all.begin(), all.end()};
}

Strings Peer::payloads() {
  Strings found;
  for (std::vector<Heard> all = rest(); !all.empty(); all = rest()) {
    for (const Heard& heard : all) {
      if (heard.kind == Kind::publish) found.push_back(heard.payload);
      acknowledge(heard);
    }
  }
  return found;
}

std::vector<Heard> Peer::receive(std::size_t count) {
  std::vector<Heard> found;
  while (found.size() < count) {
    if (!world_.run_until([this] { return !inbox_.empty(); })) {
      throw std::runtime_error(fmt::format("only {} of {} messages came", found.size(), count));
    }
    const Heard heard = next(inbox_.front().kind == Kind::pubrel ? Kind::pubrel : Kind::publish);
    acknowledge(heard);
    if (heard.kind == Kind::publish) found.push_back(heard);
  }
  return found;
}

void Peer::acknowledge(const Heard& heard) {
  if (heard.kind == Kind::pubrel) send(acknowledgement(Kind::pubcomp, heard.id));
  if (heard.qos > 0) send(acknowledgement(heard.qos == 1 ? Kind::puback : Kind::pubrec, heard.id));
}

void Peer::publish_all(std::vector<Note> notes) {
  std::string bytes;
  std::uint16_t id = 0;
  for (Note& note : notes) {
    note.qos = 1;
    note.id = ++id;
    bytes += speech.publish(note);
  }
  send(std::move(bytes));
  for (const Note& note : notes) {
    const Heard answer = next(Kind::puback);
    ASSERT_TRUE(answer.id == note.id && answer.code < 0x80) << note.id << ": " << answer.properties;
  }
}

Strings payloads_of(const std::vector<Heard>& messages) {
  Strings found;
  for (const Heard& heard : messages) found.push_back(heard.payload);
  return found;
}

Strings numerals(std::size_t count) {
  Strings made;
  for (std::size_t i = 0; i < count; ++i) made.push_back(std::to_string(i));
  return made;
}

std::vector<Note> notes_on(const std::string& topic, const Strings& payloads) {
  std::vector<Note> notes;
  for (const std::string& payload : payloads) notes.push_back({topic, payload});
  return notes;
}

std::vector<Heard> Peer::until_closed() {
  if (!world_.run_until([this] { return closed; }, 5s)) {
    throw std::runtime_error("the connection stays open");
  }
  return rest();
}

void Peer::expect_closed(unsigned reason) {
  const std::vector<Heard> last = until_closed();
  ASSERT_EQ(last.size(), speech.v5 ? 1 : 0);
  if (!speech.v5) return;
  EXPECT_EQ(last[0].kind, welcome.kind == Kind::connack ? Kind::disconnect : Kind::connack);
  EXPECT_EQ(last[0].code, reason) << last[0].properties;
  // A reason string, and no other property.
  EXPECT_EQ(last[0].properties, u8(0x1f) + text(last[0].properties.substr(3)));
}

void Peer::expect_open() {
  send(packet(Kind::pingreq, 0, ""));
  next(Kind::pingresp);
}

unsigned Peer::publish(Note note) {
  note.id = 77;
  send(speech.publish(note));
  if (note.qos == 0) return expect_open(), 0;
  const Heard answer = next(note.qos == 1 ? Kind::puback : Kind::pubrec);
  EXPECT_EQ(answer.id, note.id);
  if (note.qos == 1 || answer.code >= 0x80) return answer.code;
  send(acknowledgement(Kind::pubrel, note.id));
  const Heard complete = next(Kind::pubcomp);
  EXPECT_EQ(complete.id, note.id);
  return complete.code;
}

std::vector<unsigned> Peer::subscribe(const std::vector<Wish>& wishes,
                                      const std::string& properties) {
  send(speech.subscribe(513, wishes, properties));
  const Heard answer = next(Kind::suback);
  EXPECT_EQ(answer.id, 513);
  return answer.codes;
}

void Peer::leave() {
  send(packet(Kind::disconnect, 0, ""));
  EXPECT_THAT(until_closed(), IsEmpty());
}

void Peer::vanish() {
  line.reset();
  world_.run_for(200ms);
}

void Rig::start(int node) {
  sim::Process& process = hosts.at(node - 1)->spawn();
  node::NodeConfig settings{.id = NodeId(node), .listen = address_at(node, 1)};
  settings.limits.max_message_bytes = config.limits.max_message_bytes;
  settings.tuning = tuning;
  for (int each = 1; each <= 3; ++each)
    settings.peers.push_back({NodeId(each), address_at(each, 1)});
  auto& made = process.make<node::Node>(
      process.environment(), process.disk(), settings, trace::Tracer(notices),
      node::Node::Events{nullptr, [](const Error& why) { ADD_FAILURE() << why.message; }});
  config.listen = address_at(node, 1883);
  servers[node] = process
                      .make<std::unique_ptr<frontends::FrontEnd>>(weir::mqtt::make_server(
                          process.environment(), made, config, trace::Tracer(notices)))
                      .get();
  ASSERT_TRUE(servers[node]->listen());
}

void Rig::restart_all(Duration downtime) {
  for (sim::Host* host : hosts) host->cut_power(0);
  world.run_for(downtime);
  for (int node = 1; node <= 3; ++node) start(node);
}

void Rig::shrink_tables() {
  tuning.table = {
      .block_bytes = 512, .file_bytes = 32 << 10, .memtable_bytes = 16 << 10, .senders = 4};
  tuning.log_file_bytes = 128 << 10;
}

std::uint64_t Rig::bytes_written() {
  std::uint64_t sum = 0;
  for (sim::Host* host : hosts) sum += host->drive().bytes_written;
  return sum;
}

std::uint64_t Rig::metric(int node, std::string_view name) {
  std::uint64_t sum = 0;
  for (const frontends::Reading& sample : servers.at(node)->readings()) {
    if (sample.name == name) sum += sample.value;
  }
  return sum;
}

void Rig::boot() {
  if (!hosts.empty()) return;
  for (int node = 1; node <= 3; ++node) {
    hosts.push_back(&world.add_host(fmt::format("n{}", node)));
    start(node);
  }
}

Peer& Rig::dial(int node) {
  boot();
  return peers_.emplace_back(world, outside, node, speech);
}

Peer& Rig::offer(const Hello& hello, int node) {
  Peer& peer = dial(node);
  peer.send(speech.connect(hello));
  return peer;
}

Peer& Rig::connect(const Hello& hello, int node) {
  Peer& peer = offer(hello, node);
  peer.welcome = peer.next(Kind::connack);
  EXPECT_EQ(peer.welcome.code, 0) << peer.welcome.properties;
  return peer;
}

void Rig::natively(const std::function<void(Client&)>& body) {
  boot();
  outside.start([&] {
    Client client(outside.environment(),
                  {.servers = {address_at(1, 1), address_at(2, 1), address_at(3, 1)}});
    body(client);
  });
  ASSERT_TRUE(world.run_until([this] { return outside.tasks() == 0; }, 5min));
}

void Rig::create_log() {
  natively([](Client& client) { ASSERT_TRUE(client.create_stream({"log", {"#"}})); });
}

Strings Rig::logged() {
  Strings found;
  natively([&found](Client& client) {
    const auto fetched = client.fetch({.stream = "log"}).get();
    for (const StoredMessage& stored : fetched.value()) {
      found.push_back(stored.message.payload.value());
    }
  });
  return found;
}

}  // namespace weir::test
