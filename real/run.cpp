#include "weir/run.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "real/address.h"
#include "real/interruption.h"
#include "weir/connect.h"

namespace weir {
namespace {

/// An empty variable counts as unset.
std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional(value) : std::nullopt;
}

Result<void> apply_variables(ClientOptions& client, ApplicationOptions& application) {
  if (const auto servers = variable("WEIR_SERVER")) {
    client.servers.clear();
    std::istringstream list(*servers);
    for (std::string server; std::getline(list, server, ',');) {
      if (const auto address = real::parse_address(server); !address) {
        return fail(address.error().code, "WEIR_SERVER: " + address.error().message);
      }
      client.servers.push_back(server);
    }
  }
  if (const auto name = variable("WEIR_NAMESPACE")) client.namespace_name = *name;
  if (const auto path = variable("WEIR_TRACE")) {
    auto record = trace_to(*path);
    if (!record) return fail(record.error().code, "WEIR_TRACE: " + record.error().message);
    application.trace = [record = *record, own = application.trace](const TrackingEvent& event) {
      record(event);
      if (own) own(event);
    };
  }
  if (const auto version = variable("WEIR_DEFAULTS_VERSION"))
    application.defaults_version = *version;
  if (const auto mode = variable("WEIR_UNCONFIGURED_HANDLER_CONSUMER_MODE")) {
    if (mode != "perHandler" && mode != "defaultAppConsumer") {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("WEIR_UNCONFIGURED_HANDLER_CONSUMER_MODE: '{}' is not perHandler or "
                              "defaultAppConsumer",
                              *mode));
    }
    application.unconfigured_handler_consumer_mode =
        mode == "perHandler" ? ConsumerMode::per_handler : ConsumerMode::default_app_consumer;
  }
  return {};
}

Result<void> run_until_stopped(Application application) {
  const real::Interruption interruption;
  const std::stop_callback stop(interruption.token(), [&application] { application.stop(); });
  application.services().log(fmt::format("ready, as instance {}", application.instance()));
  return application.wait();
}

}  // namespace

int run(const std::function<void(ApplicationBuilder&)>& build, ClientOptions client) {
  ApplicationBuilder builder;
  build(builder);
  const auto say = [name = builder.options.name](const std::string& line) {
    std::fputs(fmt::format("{}: {}\n", name, line).c_str(), stderr);
  };
  if (!builder.options.log) builder.options.log = say;
  const Result<void> ended =
      apply_variables(client, builder.options)
          .and_then([&] { return Application::start(connect(std::move(client)), builder); })
          .and_then(run_until_stopped);
  if (!ended) say("error: " + ended.error().message);
  return ended ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace weir
