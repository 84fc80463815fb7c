#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <span>
#include <string_view>
#include <vector>

#include "tools/bench/handoff.h"
#include "tools/bench/load.h"
#include "tools/bench/results.h"
#include "tools/weir/units.h"

namespace weir::bench {
namespace {

constexpr std::string_view kUsage =
    "Usage: weir-bench [--messages 1000000] [--rounds 3] [--size 128] [--connections 50]\n"
    "                  [--in-flight 16] [--data DIR]\n"
    "       weir-bench handoff [--large 1GiB] [--rounds 3] [--data DIR]\n\n"
    "Measures durable publishes to `weir serve` and to Redis Streams with `appendfsync always`,\n"
    "on loopback, with their data under DIR (by default the current directory).\n"
    "`handoff` measures the pause in writes while a small and a large partition move.\n";

struct Options {
  Load load;
  std::size_t rounds = 3;
  bool handoff = false;
  std::uint64_t large_bytes = std::uint64_t{1} << 30U;
};

Result<void> set(Options& options, std::string_view flag, std::string_view text) {
  const auto count = [&](auto& target, std::uint64_t most) {
    return cli::parse_count(text, 1, most).map([&](std::uint64_t number) { target = number; });
  };
  if (flag == "--messages") return count(options.load.messages, 1'000'000'000);
  if (flag == "--rounds") return count(options.rounds, 100);
  if (flag == "--connections") return count(options.load.connections, 1000);
  if (flag == "--in-flight") return count(options.load.in_flight, 10'000);
  if (flag == "--data") {
    options.load.data = text;
    return {};
  }
  if (flag == "--large" && options.handoff) {
    return cli::parse_size(text).map([&](std::uint64_t bytes) { options.large_bytes = bytes; });
  }
  if (flag != "--size") return fail(ErrorCode::invalid_argument, "there is no such flag");
  options.load.size = cli::parse_size(text).value_or(0);
  if (options.load.size >= 16 && options.load.size <= std::size_t{64} << 10U) return {};
  return fail(ErrorCode::invalid_argument, "it takes a size from 16 bytes to 64KiB");
}

void print_row(const std::string& label, double weir, double redis) {
  fmt::print("{:<8} {:>12.0f} {:>12.0f} {:>7.2f}\n", label, weir, redis, weir / redis);
  std::fflush(stdout);
}

void compare(Options options) {
  Load& load = options.load;
  const std::uint64_t window = load.connections * load.in_flight;
  load.messages = (load.messages + window - 1) / window * window;
  fmt::print("{} durable publishes of {} bytes, {} connections x {} in flight\n", load.messages,
             load.size, load.connections, load.in_flight);
  fmt::print("{:<8} {:>12} {:>12} {:>7}\n", "ROUND", "WEIR/S", "REDIS/S", "RATIO");

  // The two take turns, so that a change in the machine's load falls on both.
  std::vector<double> weir;
  std::vector<double> redis;
  for (std::size_t round = 1; round <= options.rounds; ++round) {
    weir.push_back(measure_weir(load));
    redis.push_back(measure_redis(load));
    print_row(std::to_string(round), weir.back(), redis.back());
  }
  print_row("median", median(weir), median(redis));
  fmt::print("Every message was read back from both after a SIGKILL and a restart.\n");
}

int run(std::span<char*> arguments) {
  Options options;
  options.handoff = arguments.size() > 1 && std::string_view(arguments[1]) == "handoff";
  for (std::size_t i = options.handoff ? 2 : 1; i < arguments.size(); i += 2) {
    const std::string_view flag = arguments[i];
    if (flag == "--help") {
      fmt::print("{}", kUsage);
      return 0;
    }
    const Result<void> done = set(options, flag, i + 1 < arguments.size() ? arguments[i + 1] : "");
    if (!done) {
      fmt::print(stderr, "weir-bench: {}: {}\n{}", flag, done.error().message, kUsage);
      return 2;
    }
  }
  if (options.handoff) {
    compare_handoffs(options.large_bytes, options.rounds, options.load.data);
  } else {
    compare(options);
  }
  return 0;
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  try {
    return weir::bench::run({argv, static_cast<std::size_t>(argc)});
  } catch (const std::exception& error) {
    fmt::print(stderr, "weir-bench: {}\n", error.what());
    return 1;
  }
}
