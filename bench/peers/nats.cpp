#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>
#include <deque>
#include <stdexcept>
#include <utility>

#include "bench/node.h"
#include "bench/peers/brokers.h"
#include "bench/peers/pipe.h"
#include "tests/process/child.h"

namespace weir::bench {
namespace {

/// A connection whose requests are all answered to one inbox.
class NatsLink {
 public:
  NatsLink(Environment environment, const std::string& address, Sink answered)
      : inbox_(fmt::format(" _INBOX.{:x} ", environment.random.next())),
        answered_(std::move(answered)),
        pipe_(environment, address, [this](std::string_view input) { return parse(input); }) {
    pipe_.send("CONNECT {\"verbose\":false}\r\nSUB", inbox_, "1\r\n");
  }

  void request(std::string_view subject, std::string_view body) {
    pipe_.send("PUB ", subject, inbox_, std::to_string(body.size()), "\r\n", body, "\r\n");
  }

 private:
  std::size_t parse(std::string_view input) {
    Lines lines(input);
    const std::string_view heading = lines.line();
    if (heading.starts_with("-ERR")) throw std::runtime_error(fmt::format("NATS: {}", heading));
    if (heading == "PING") pipe_.send("PONG\r\n");
    if (heading.starts_with("MSG")) {
      const std::string_view body = lines.body(heading);
      if (lines.used() != 0) answered_(body);
    }
    return lines.used();
  }

  std::string inbox_;
  Sink answered_;
  Pipe pipe_;
};

class NatsPublisher final : public traffic::Publisher {
 public:
  NatsPublisher(Environment environment, const std::string& address, Completion<void> settled)
      : link_(environment, address, [settled = std::move(settled)](std::string_view answer) {
          if (!answer.starts_with("{\"stream\"")) {
            throw std::runtime_error(fmt::format("NATS: {}", answer));
          }
          settled({});
        }) {}

  void publish(std::string payload) override { link_.request("bench", payload); }

 private:
  NatsLink link_;
};

class NatsCursor final : public Cursor {
 public:
  NatsCursor(Environment environment, const std::string& address, Sink sink)
      : link_(environment, address, [this, sink = std::move(sink)](std::string_view payload) {
          sink(payload);
          if (--left_ == 0) std::exchange(done_, nullptr)();
        }) {}

  void read(std::size_t count, Callback done) override {
    left_ = count;
    done_ = std::move(done);
    link_.request("$JS.API.CONSUMER.MSG.NEXT.bench.audit", std::to_string(count));
  }

 private:
  std::size_t left_ = 0;
  Callback done_;
  NatsLink link_;
};

class Nats final : public Store {
 public:
  explicit Nats(const std::filesystem::path& parent) : data_(parent) {
    const std::string routes = fmt::format("nats://{},nats://{},nats://{}", routes_[0].address(),
                                           routes_[1].address(), routes_[2].address());
    for (std::size_t i = 0; i < ports_.size(); ++i) {
      const std::string name = std::to_string(i);
      servers_
          .emplace_back(test::Words{"/usr/sbin/nats-server", "--addr", "127.0.0.1", "--port",
                                    std::to_string(ports_[i].number()), "--name", name,
                                    "--jetstream", "--store_dir", data_ / name, "--cluster_name",
                                    "bench", "--cluster", "nats://" + routes_[i].address(),
                                    "--routes", routes})
          .await("Server is ready");
    }
    const nlohmann::json stream =
        ask("STREAM.CREATE.bench",
            R"({"name":"bench","subjects":["bench"],"storage":"file","num_replicas":3})");
    // Weir's client goes straight to the leader, so this one does too.
    leader_ = std::stoul(stream.at("cluster").at("leader").get<std::string>());
  }

  traffic::Dial publishers(Environment environment) override {
    return [=, this](Completion<void> settled) {
      return std::make_unique<NatsPublisher>(environment, address(), std::move(settled));
    };
  }
  std::unique_ptr<Cursor> cursor(Environment environment, Sink sink) override {
    ask("CONSUMER.DURABLE.CREATE.bench.audit",
        R"({"stream_name":"bench","config":{"durable_name":"audit","ack_policy":"none",)"
        R"("num_replicas":1,"mem_storage":true}})");
    return std::make_unique<NatsCursor>(environment, address(), std::move(sink));
  }
  void restart() override {}
  [[nodiscard]] std::chrono::duration<double> processor_time() const override {
    std::chrono::duration<double> sum{};
    for (const test::Child& server : servers_) sum += processor_time_of(server);
    return sum;
  }
  std::uint64_t length() override {
    return ask("STREAM.INFO.bench", "").at("state").at("messages");
  }

 private:
  [[nodiscard]] std::string address() const { return ports_.at(leader_).address(); }

  /// Until the servers have a leader they answer with errors, or not at all.
  nlohmann::json ask(const std::string& operation, std::string_view body) {
    std::string answer;
    const bool answered = test::eventually([&] {
      real::Loop loop;
      NatsLink link(loop.environment(), address(), [&](std::string_view text) {
        answer = text;
        loop.stop();
      });
      link.request("$JS.API." + operation, body);
      loop.environment().clock.after(std::chrono::seconds(2), [&] { loop.stop(); });
      loop.run();
      return !answer.empty() && !nlohmann::json::parse(answer).contains("error");
    });
    if (!answered) throw std::runtime_error(fmt::format("NATS: {}: {}", operation, answer));
    return nlohmann::json::parse(answer);
  }

  test::Scratch data_;
  std::array<test::ReservedPort, 3> ports_;
  std::array<test::ReservedPort, 3> routes_;
  std::deque<test::Child> servers_;
  std::size_t leader_ = 0;
};

}  // namespace

std::unique_ptr<Store> start_nats(const std::filesystem::path& data) {
  return std::make_unique<Nats>(data);
}

}  // namespace weir::bench
