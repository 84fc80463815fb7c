#include <fmt/core.h>

#include <optional>
#include <sstream>
#include <stdexcept>

#include "tests/process/child.h"
#include "tools/bench/load.h"

namespace weir::bench {
namespace {

using test::Child;
using test::Words;

class Redis {
 public:
  explicit Redis(const Load& load) : data_(load.data) { restart(); }

  void restart() {
    server_.reset();
    server_.emplace(Words{"redis-server", "--bind", "127.0.0.1", "--port",
                          std::to_string(port_.number()), "--dir", data_.path(), "--appendonly",
                          "yes", "--appendfsync", "always", "--save", "",
                          "--auto-aof-rewrite-percentage", "0"});
    server_->await("Ready to accept connections");
  }

  /// The output of one of Redis's client programs.
  [[nodiscard]] std::string run(Words command) const {
    command.insert(command.begin() + 1, {"-h", "127.0.0.1", "-p", std::to_string(port_.number())});
    Child client(command);
    if (client.wait(std::chrono::hours(1)) != 0) {
      throw std::runtime_error(fmt::format("{} failed: {}", command[0], client.err()));
    }
    return client.out();
  }

 private:
  test::Scratch data_;
  test::ReservedPort port_;
  std::optional<Child> server_;
};

/// The report's last line is "COMMAND","RATE",...
double rate_in(const std::string& report) {
  constexpr std::string_view kSeparator = "\",\"";
  const std::size_t at = report.find(kSeparator, report.find("\n\"XADD"));
  if (at == std::string::npos) throw std::runtime_error("redis-benchmark gave no rate: " + report);
  return std::stod(report.substr(at + kSeparator.size()));
}

void verify(const Redis& redis, const Load& load, const std::string& payload) {
  const std::string page_size = std::to_string((std::size_t{16} << 20U) / load.size);
  std::uint64_t found = 0;
  for (std::string from = "-", before; from != before;) {
    before = from;
    std::istringstream page(
        redis.run({"redis-cli", "--raw", "XRANGE", "bench", from, "+", "COUNT", page_size}));
    for (std::string id, field, value; page >> id >> field >> value; ++found) {
      if (value != payload) throw std::runtime_error("Redis has a wrong payload at " + id);
      from = "(" + id;
    }
  }
  if (found != load.messages) {
    throw std::runtime_error(fmt::format("Redis has {} of {} messages", found, load.messages));
  }
}

}  // namespace

double measure_redis(const Load& load) {
  Redis redis(load);
  const std::string payload(load.size, 'x');
  const double rate =
      rate_in(redis.run({"redis-benchmark", "--csv", "-n", std::to_string(load.messages), "-c",
                         std::to_string(load.connections), "-P", std::to_string(load.in_flight),
                         "XADD", "bench", "*", "f", payload}));
  redis.restart();
  verify(redis, load, payload);
  return rate;
}

}  // namespace weir::bench
