#include "tests/fuzz/specimen.h"

#include <utility>

#include "core/base/assert.h"
#include "core/base/frame.h"
#include "sim/workloads/registers.h"
#include "weir/client.h"

namespace weir::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr const char* kAddress = "n1:7420";

struct Deaf final : Socket::Handler {
  void on_bytes(std::string_view /*bytes*/) override {}
  void on_drained() override {}
  void on_closed(Error /*why*/) override {}
};

class TappedSocket final : public Socket {
 public:
  TappedSocket(std::unique_ptr<Socket> inner, std::vector<std::string>& frames)
      : inner_(std::move(inner)), frames_(frames) {}

  void start(Handler& handler) override { inner_->start(handler); }
  void write(Bytes bytes) override {
    for (std::string_view rest = bytes.view(); !rest.empty();
         rest.remove_prefix(frame_size(rest))) {
      frames_.emplace_back(rest.substr(0, frame_size(rest)));
    }
    inner_->write(std::move(bytes));
  }
  [[nodiscard]] std::size_t unsent() const override { return inner_->unsent(); }
  void pause_reading(bool paused) override { inner_->pause_reading(paused); }
  [[nodiscard]] std::optional<std::string> peer_identity() const override { return std::nullopt; }

 private:
  std::unique_ptr<Socket> inner_;
  std::vector<std::string>& frames_;
};

/// Keeps every frame that is sent through it.
class Tap final : public Network {
 public:
  Tap(Network& inner, std::vector<std::string>& frames) : inner_(inner), frames_(frames) {}

  Result<std::unique_ptr<Listener>> listen(const std::string& address, Acceptor accept) override {
    return inner_.listen(address, std::move(accept));
  }
  void connect(const std::string& address, Completion<std::unique_ptr<Socket>> done) override {
    inner_.connect(address, [this, done](Result<std::unique_ptr<Socket>> socket) {
      done(std::make_unique<TappedSocket>(std::move(socket).value(), frames_));
    });
  }

 private:
  Network& inner_;
  std::vector<std::string>& frames_;
};

void fill(Client& client) {
  client.create_stream({.name = "s", .bindings = {"a/#"}, .segment_bytes = 1024}).value();
  client.create_queue({.name = "q", .bindings = {"a/+"}, .max_deliveries = 2}).value();
  client.create_state({.name = "r", .program = scenarios::kRegisters, .version = 1}).value();
  Tracker tracker = client.tracker({.stream = "s", .consumer = "c"}).value();
  for (int round = 0; round < 9; ++round) {
    const std::string id = std::to_string(round);
    client.publish({.topic = "a/b", .payload = id + std::string(99, 'x'), .key = "k", .id = id})
        .get()
        .value();
    client.execute({.state = "r", .body = "write k " + id, .id = id}).get();
  }
  WEIR_ASSERT(tracker.store(tracker.fetch(1s).get().value().claim.epoch, Offset(0)).get());
  Worker worker = client.worker({"q", 2}).value();
  WEIR_ASSERT(worker.nack(worker.take(2, 1s).get().value().at(0), 1h).get());
  Subscription subscription = client.subscribe({{"a/#"}, "pool"}).value();
  client.publish({.topic = "a/c/d", .headers = {{"h", "v"}}}).get().value();
  subscription.receive(1s).get().value();
  client.fetch({.stream = "s", .from = Offset(2)}).get().value();
  client.query({.state = "r", .body = "read k"}).get().value();
  client.receipt("s", 0, "1").value();
  client.offset_at("s", 0, WallTime()).value();
  client.consumers("s").value();
  client.peek("q", 2).value();
  client.bind("s", "b/+").value();
  client.status().value();
}

Specimen make_specimen() {
  Specimen made;
  Bench bench({});
  bench.boot();
  sim::Process& user = bench.world.add_host("c1").spawn();
  const Environment own = user.environment();
  Tap& tap = user.make<Tap>(own.network, made.frames);
  Client& client = user.make<Client>(Environment{own.clock, tap, own.random, own.tasks},
                                     ClientOptions{.servers = {kAddress}});
  user.start([&] {
    fill(client);
    made.files = bench.files();
  });
  const bool filled = bench.world.run_until([&] { return !made.files.empty(); });
  WEIR_ASSERT(filled);
  bench.world.shut_down();
  return made;
}

}  // namespace

Bench::Bench(const Files& files) {
  sim::Drive& drive = host.drive();
  drive.speed = {0us, 0us};
  for (const auto& [name, contents] : files) {
    WEIR_ASSERT(drive.write(name, 0, contents) && drive.sync(name));
  }
}

void Bench::boot() {
  const auto ready = std::make_shared<bool>();
  const node::NodeConfig config{.listen = kAddress,
                                .tuning = {.log_file_bytes = 4096, .log_files = 2},
                                .programs = scenarios::register_programs()};
  process.make<node::Node>(process.environment(), process.disk(), config, trace::Tracer(),
                           node::Node::Events{[ready](const std::string&) { *ready = true; },
                                              [this](const Error& why) { failure = why; }});
  const bool decided = world.run_until([&] { return *ready || failure; });
  WEIR_ASSERT(decided);
  world.run_for(150ms);
}

void Bench::send(std::string bytes) {
  sim::Process& sender = world.add_host("c1").spawn();
  sender.environment().network.connect(kAddress, [&](Result<std::unique_ptr<Socket>> made) {
    Deaf& deaf = sender.make<Deaf>();
    const auto& socket = sender.make<std::unique_ptr<Socket>>(std::move(made).value());
    socket->start(deaf);
    socket->write(Bytes(std::move(bytes)));
  });
  world.run_for(250ms);
}

Files Bench::files() const {
  Files all;
  for (const FileInfo& file : host.drive().list()) all[file.name] = host.drive().cached(file.name);
  return all;
}

const Specimen& specimen() {
  static const Specimen made = make_specimen();
  return made;
}

}  // namespace weir::fuzz
