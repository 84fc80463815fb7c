#include "bench/peers/restate.h"

#include <fmt/core.h>

#include <deque>
#include <stdexcept>

#include "bench/peers/pipe.h"
#include "real/loop.h"

namespace weir::bench {
namespace {

/// A connection for HTTP/1.1 with one request in flight.
class Poster {
 public:
  using Answered = std::function<void(bool success, std::string_view body)>;

  Poster(Environment environment, const std::string& address, Answered answered)
      : pipe_(environment, address, [answered = std::move(answered)](std::string_view input) {
          Lines lines(input);
          const bool success = lines.line().starts_with("HTTP/1.1 20");
          std::size_t size = 0;
          for (std::string_view line; !(line = lines.line()).empty();) {
            if (line.starts_with("content-length:")) size = Lines::last_number(line);
          }
          if (lines.used() == 0 || input.size() < lines.used() + size) return std::size_t{0};
          answered(success, input.substr(lines.used(), size));
          return lines.used() + size;
        }) {}

  void post(std::string_view path, std::string_view json) {
    pipe_.send(
        fmt::format("POST {} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
                    "content-length: {}\r\n\r\n{}",
                    path, json.size(), json));
  }

 private:
  Pipe pipe_;
};

/// Nothing if the request is refused.
std::optional<std::string> post(const std::string& address, std::string_view path,
                                std::string_view json) {
  real::Loop loop;
  std::optional<std::string> answer;
  Poster poster(loop.environment(), address, [&](bool success, std::string_view body) {
    if (success) answer = body;
    loop.stop();
  });
  poster.post(path, json);
  loop.run();
  return answer;
}

}  // namespace

Restate::Restate(const std::filesystem::path& parent) : data_(parent) {
  const std::string modules = WEIR_DEPS "/restate/node_modules";
  service_.emplace(
      test::Words{"node", WEIR_PEERS "/restate_service.js", std::to_string(handlers_.number())},
      test::Words{"NODE_PATH=" + modules, "RESTATE_LOGGING=WARN"});
  service_->await("ready");
  const auto listener = [](const test::ReservedPort& port) {
    return fmt::format("bind-address = \"{0}\"\nadvertised-address = \"http://{0}\"\n",
                       port.address());
  };
  const std::string config = absolute(data_.path()) / "restate.toml";
  test::write_file(config, fmt::format("disable-telemetry = true\nlisten-mode = \"tcp\"\n"
                                       "log-filter = \"warn\"\n{}[admin]\n{}[ingress]\n{}",
                                       listener(cluster_), listener(admin_), listener(ingress_)));
  server_.emplace(test::Words{modules + "/@restatedev/restate-server-linux-x64/bin/restate-server",
                              "--config-file", config, "--base-dir", absolute(data_.path())});
  const auto is_up = [this] {
    try {
      return post(admin_.address(), "/deployments",
                  fmt::format(R"({{"uri":"http://{}"}})", handlers_.address())) &&
             post(ingress_.address(), "/ledger/count", "{}");
    } catch (const std::runtime_error&) {
      return !server_->running();
    }
  };
  if (!test::eventually(is_up) || !server_->running())
    throw std::runtime_error("Restate has not started: " + server_->out() + server_->err());
}

void Restate::deposit(std::uint64_t accounts, std::uint64_t each) {
  real::Loop loop;
  std::deque<Poster> posters;
  std::uint64_t open = accounts;
  const std::uint64_t end = balance_ + each;
  for (std::uint64_t account = 0; account < accounts; ++account) {
    const std::string path = fmt::format("/account/a{}/deposit", account);
    const auto answered = [&, account, path, balance = balance_](bool success,
                                                                 std::string_view body) mutable {
      if (!success || body != std::to_string(++balance))
        throw std::runtime_error(fmt::format("Restate: a deposit has given {}", body));
      if (balance < end) return posters[account].post(path, "1");
      if (--open == 0) loop.stop();
    };
    posters.emplace_back(loop.environment(), ingress_.address(), answered).post(path, "1");
  }
  loop.run();
  balance_ = end;
  const auto all_noted = [&] {
    return std::stoull(post(ingress_.address(), "/ledger/count", "{}").value_or("0")) >=
           accounts * end;
  };
  if (!test::eventually(all_noted)) throw std::runtime_error("Restate has not noted every deposit");
}

}  // namespace weir::bench
