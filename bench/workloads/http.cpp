#include "bench/workloads/http.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "bench/peers/pipe.h"
#include "bench/peers/weir.h"
#include "bench/results.h"
#include "bench/workloads/works.h"

namespace weir::bench {
namespace {

class HttpPublisher final : public traffic::Publisher {
 public:
  HttpPublisher(Environment environment, const std::string& address, Completion<void> settled)
      : pipe_(environment, address,
              [settled = std::move(settled)](std::string_view input) -> std::size_t {
                Lines lines(input);
                const std::string_view status = lines.line();
                std::size_t length = 0;
                for (std::string_view field; !(field = lines.line()).empty();) {
                  if (field.starts_with("Content-Length:")) length = Lines::last_number(field);
                }
                if (lines.used() == 0 || input.size() < lines.used() + length) return 0;
                if (!status.ends_with("200 OK")) throw std::runtime_error(std::string(input));
                settled({});
                return lines.used() + length;
              }) {}

  void publish(std::string payload) override {
    pipe_.send(std::string_view(
                   "POST /v1/publish?topic=bench HTTP/1.1\r\nHost: localhost\r\nContent-Length: "),
               std::to_string(payload.size()), "\r\n\r\n", payload);
  }

 private:
  Pipe pipe_;
};

double publish_rate(const Load& load, bool over_http) {
  const traffic::Shape shape{
      .messages = load.messages, .size = load.size, .clients = 50, .in_flight = 1};
  const test::ReservedPort port;
  WeirStore store(load.data, 1, {"--http", port.address()});
  real::Loop loop;
  const traffic::Dial http = [&](Completion<void> settled) {
    return std::make_unique<HttpPublisher>(loop.environment(), port.address(), std::move(settled));
  };
  const traffic::Sample sample =
      must(traffic::drive(loop, shape, over_http ? http : store.publishers(loop.environment())));
  store.restart();
  read_back(store, shape);
  return sample.per_second;
}

}  // namespace

void compare_http(const Load& load, std::size_t rounds) {
  fmt::print("{} messages of {} bytes, 50 connections x 1 in flight\nMessages a second:\n",
             load.messages, load.size);
  Comparison rates("HTTP", "NATIVE");
  for (std::size_t round = 0; round < rounds; ++round) {
    const double http = publish_rate(load, /*over_http=*/true);
    rates.add_round(http, publish_rate(load, /*over_http=*/false));
  }
  rates.print_medians();
  fmt::print("Every message was read back after a SIGKILL and a restart.\n");
}

}  // namespace weir::bench
