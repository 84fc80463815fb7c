#pragma once

// Three nodes with MQTT in a simulated world, and clients that send whatever bytes a test gives.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "core/frontends/mqtt/server.h"
#include "sim/mqtt/line.h"
#include "sim/world/world.h"
#include "weir/client.h"

namespace weir::test {

using namespace sim::mqtt;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Strings = std::vector<std::string>;

/// A client. Each wait throws if what it waits for does not come.
class Peer {
 public:
  Peer(sim::World& world, sim::Process& process, int node, Speech spoken);

  void send(std::string bytes) { line->send(std::move(bytes)); }
  Heard next(Kind kind);
  /// All that comes within a second.
  std::vector<Heard> rest();
  /// The payloads of those, which it acknowledges as far as their QoS asks.
  Strings payloads();
  /// The next `count` messages, which it acknowledges as they come.
  std::vector<Heard> receive(std::size_t count);
  /// What came before the server closed the connection.
  std::vector<Heard> until_closed();
  /// The server closes it, in 5.0 with this reason.
  void expect_closed(unsigned reason);
  /// A ping is answered, and nothing comes before that.
  void expect_open();

  /// Both complete their exchanges, and give the codes.
  unsigned publish(Note note);
  std::vector<unsigned> subscribe(const std::vector<Wish>& wishes,
                                  const std::string& properties = {});
  /// Sends them all at QoS 1 without waiting, and then awaits their acknowledgements.
  void publish_all(std::vector<Note> notes);
  /// Says DISCONNECT, and waits for the server to close.
  void leave();
  /// Closes without a word, and lets the server notice.
  void vanish();

  Speech speech;
  std::optional<Line> line;
  Heard welcome;
  bool closed = false;

 private:
  void acknowledge(const Heard& heard);

  sim::World& world_;
  std::deque<Heard> inbox_;
};

Strings payloads_of(const std::vector<Heard>& messages);
/// "0", "1" and so on.
Strings numerals(std::size_t count);
/// One message for each payload.
std::vector<Note> notes_on(const std::string& topic, const Strings& payloads);

/// The lines that the nodes log.
struct Notices final : trace::Sink {
  void record(const trace::Event& event) override {
    if (const auto* notice = std::get_if<trace::Notice>(&event)) lines.push_back(notice->text);
  }
  [[nodiscard]] bool wants_detail() const override { return false; }

  Strings lines;
};

class Rig : public testing::Test {
 protected:
  explicit Rig(bool v5) : speech{v5} {}
  ~Rig() override { world.shut_down(); }

  /// The first use of any of these starts the nodes, with `config` and `tuning` as they are then.
  Peer& dial(int node = 1);
  Peer& offer(const Hello& hello, int node = 1);
  /// It must be accepted.
  Peer& connect(const Hello& hello, int node = 1);
  Peer& connect(const std::string& client, int node = 1) { return connect(Hello{client}, node); }
  /// Runs `body` with a native client, as a task.
  void natively(const std::function<void(Client&)>& body);
  /// All that the stream `log` holds.
  Strings logged();
  void create_log();

  /// For a session that stays, in either version.
  static Hello lasting(const std::string& client) {
    return {client, /*clean=*/false, 0, u8(0x11) + u32(0xffffffff)};
  }
  void start(int node);
  void crash(int node) { hosts.at(node - 1)->crash(); }
  /// Cuts the power of all nodes, and starts them again `downtime` later.
  void restart_all(Duration downtime = {});
  /// Sets `tuning` so that a few sessions or messages reach the files of the tables.
  void shrink_tables();
  /// Over all nodes, since the start.
  std::uint64_t bytes_written();
  /// The sum of a front end's samples of one metric.
  std::uint64_t metric(int node, std::string_view name);

  Speech speech;
  weir::mqtt::Config config;
  node::Tuning tuning;
  Notices notices;
  sim::World world;
  std::vector<sim::Host*> hosts;
  std::map<int, frontends::FrontEnd*> servers;
  sim::Process& outside = world.add_host("outside").spawn();

 private:
  void boot();

  std::deque<Peer> peers_;
};

class Both : public Rig, public testing::WithParamInterface<bool> {
 protected:
  Both() : Rig(GetParam()) {}
};

class Three : public Rig {
 protected:
  Three() : Rig(/*v5=*/false) {}
};

class Five : public Rig {
 protected:
  Five() : Rig(/*v5=*/true) {}
};

}  // namespace weir::test
