// A pool of threads that factorise the numbers in a queue. Start as many copies as you like.

#include <weir/connect.h>

#include <charconv>
#include <cstdint>
#include <iostream>
#include <optional>
#include <string>
#include <syncstream>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

constexpr int kThreads = 4;

/// "12 = 2 2 3", or nothing if the text is not a number from 2 up.
std::optional<std::string> factorise(const std::string& text) {
  std::uint32_t number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 2) return std::nullopt;
  std::string factors = text + " =";
  for (std::uint32_t prime = 2; prime <= number / prime; ++prime) {
    for (; number % prime == 0; number /= prime) factors += ' ' + std::to_string(prime);
  }
  return number > 1 ? factors + ' ' + std::to_string(number) : factors;
}

/// Whether the job is done, and its result durable.
bool perform(weir::Client& client, const weir::Delivery& job) {
  const std::optional<std::string> factors = factorise(job.message.payload.value_or(""));
  if (!factors) return false;
  // A crash between this and the acknowledgement repeats the job. With the id, its result is
  // still stored once.
  const std::string id = "job-" + std::to_string(job.offset.value);
  const auto result = client.publish({.topic = "factors", .payload = factors, .id = id}).get();
  return result && result->stored();
}

/// Takes and performs jobs. Returns only on an error that ends the worker.
weir::Error work(weir::Client& client) {
  weir::Result<weir::Worker> worker = client.worker({.queue = "numbers"});
  if (!worker) return worker.error();
  while (true) {
    const auto jobs = worker->take(1, 10s).get();
    if (!jobs) return jobs.error();
    for (const weir::Delivery& job : *jobs) {
      auto settled = perform(client, job) ? worker->ack(job) : worker->nack(job, 100ms);
      // If this fails, the job is delivered again or is with another worker already.
      if (const weir::Result<void> done = settled.get(); !done) {
        std::osyncstream(std::cerr) << done.error().message << '\n';
      }
    }
  }
}

template <class T>
bool exists(const weir::Result<T>& created) {
  if (created || created.error().code == weir::ErrorCode::already_exists) return true;
  std::cerr << created.error().message << '\n';
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: workers-example HOST:PORT\n";
    return 2;
  }
  weir::Client client = weir::connect({.servers = {argv[1]}});
  if (!exists(client.create_stream({.name = "factors", .bindings = {"factors"}})) ||
      !exists(client.create_stream({.name = "rejects", .bindings = {"$dead/numbers"}})) ||
      !exists(client.create_queue(
          {.name = "numbers", .bindings = {"numbers"}, .ack_timeout = 10s, .max_deliveries = 3}))) {
    return 1;
  }
  std::cout << "working" << std::endl;

  std::vector<std::jthread> pool;
  for (int i = 0; i < kThreads; ++i) {
    pool.emplace_back([&] { std::osyncstream(std::cerr) << work(client).message << '\n'; });
  }
  pool.clear();  // Joins the threads, which end only on an error.
  return 1;
}
