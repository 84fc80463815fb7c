#include <fmt/core.h>

#include <optional>
#include <stdexcept>
#include <utility>

#include "bench/node.h"
#include "bench/peers/brokers.h"
#include "bench/peers/pipe.h"
#include "tests/process/child.h"

namespace weir::bench {
namespace {

std::string bulk(std::string_view text) { return fmt::format("${}\r\n{}\r\n", text.size(), text); }

std::string_view reply_line(Lines& lines) {
  const std::string_view line = lines.line();
  if (line.starts_with('-')) throw std::runtime_error(fmt::format("Redis: {}", line.substr(1)));
  return line;
}

class RedisPublisher final : public traffic::Publisher {
 public:
  RedisPublisher(Environment environment, const std::string& address, Completion<void> settled)
      : pipe_(environment, address, [settled = std::move(settled)](std::string_view input) {
          Lines lines(input);
          lines.body(reply_line(lines));
          if (lines.used() != 0) settled({});
          return lines.used();
        }) {}

  void publish(std::string payload) override {
    pipe_.send(std::string_view("*5\r\n$4\r\nXADD\r\n$5\r\nbench\r\n$1\r\n*\r\n$1\r\nf\r\n$"),
               std::to_string(payload.size()), "\r\n", payload, "\r\n");
  }

 private:
  Pipe pipe_;
};

class RedisCursor final : public Cursor {
 public:
  RedisCursor(Environment environment, const std::string& address, Sink sink)
      : sink_(std::move(sink)),
        pipe_(environment, address, [this](std::string_view input) { return parse(input); }) {}

  void read(std::size_t count, Callback done) override {
    wanted_ = count;
    done_ = std::move(done);
    pipe_.send("*6\r\n", bulk("XRANGE"), bulk("bench"), bulk(from_), bulk("+"), bulk("COUNT"),
               bulk(std::to_string(count)));
  }

 private:
  /// A page is its count, and then for each entry [ID, [FIELD, VALUE]].
  std::size_t parse(std::string_view input) {
    Lines lines(input);
    const std::string_view heading = reply_line(lines);
    if (left_ == 0) {
      left_ = Lines::last_number(heading);
      if (lines.used() != 0 && left_ != wanted_) throw std::runtime_error("Redis lacks messages");
      return lines.used();
    }
    const std::string_view id = lines.body(lines.line());
    lines.line();
    lines.body(lines.line());
    const std::string_view value = lines.body(lines.line());
    if (lines.used() == 0) return 0;
    sink_(value);
    if (--left_ == 0) {
      from_ = fmt::format("({}", id);
      std::exchange(done_, nullptr)();
    }
    return lines.used();
  }

  Sink sink_;
  std::string from_ = "-";
  std::size_t wanted_ = 0;
  std::size_t left_ = 0;
  Callback done_;
  Pipe pipe_;
};

class Redis final : public Store {
 public:
  explicit Redis(const std::filesystem::path& parent) : data_(parent) { restart(); }

  traffic::Dial publishers(Environment environment) override {
    return [=, this](Completion<void> settled) {
      return std::make_unique<RedisPublisher>(environment, port_.address(), std::move(settled));
    };
  }
  std::unique_ptr<Cursor> cursor(Environment environment, Sink sink) override {
    return std::make_unique<RedisCursor>(environment, port_.address(), std::move(sink));
  }
  void restart() override {
    server_.reset();
    server_.emplace(test::Words{"redis-server", "--bind", "127.0.0.1", "--port",
                                std::to_string(port_.number()), "--dir", data_.path(),
                                "--appendonly", "yes", "--appendfsync", "always", "--save", "",
                                "--auto-aof-rewrite-percentage", "0"});
    server_->await("Ready to accept connections");
  }
  [[nodiscard]] std::chrono::duration<double> processor_time() const override {
    return processor_time_of(server_.value());
  }
  std::uint64_t length() override {
    test::Child client({"redis-cli", "-p", std::to_string(port_.number()), "XLEN", "bench"});
    if (client.wait() != 0) throw std::runtime_error("redis-cli: " + client.err());
    return std::stoull(client.out());
  }

 private:
  test::Scratch data_;
  test::ReservedPort port_;
  std::optional<test::Child> server_;
};

}  // namespace

std::unique_ptr<Store> start_redis(const std::filesystem::path& data) {
  return std::make_unique<Redis>(data);
}

}  // namespace weir::bench
