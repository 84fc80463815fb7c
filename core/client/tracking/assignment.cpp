#include "core/client/tracking/assignment.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "core/routing/topics.h"
#include "core/wire/tracking.h"

namespace weir {

std::string_view stream_of(Log log) { return wire::kLogNames.at(static_cast<std::size_t>(log)); }

std::string detail::class_in(std::string_view signature) {
  // GCC: "... [with Subject = T; ...]". Clang: "... [Subject = T]".
  constexpr std::string_view kIntroduction = "Subject = ";
  signature.remove_prefix(signature.find(kIntroduction) + kIntroduction.size());
  std::string name(signature.substr(0, std::min(signature.find(';'), signature.rfind(']'))));
  for (const std::string_view unnamed : {"{anonymous}::", "(anonymous namespace)::"}) {
    for (std::size_t at = name.find(unnamed); at != std::string::npos; at = name.find(unnamed)) {
      name.erase(at, unnamed.size());
    }
  }
  return name;
}

}  // namespace weir

namespace weir::tracking {
namespace {

constexpr std::string_view kPerHandlerSince = "2026.05.20";
constexpr std::array<std::string_view, 5> kLogSuffixes{"COMMAND", "QUERY", "EVENT", "RESULT",
                                                       "ERROR"};

tl::unexpected<Error> contradiction(std::string why) {
  return fail(ErrorCode::invalid_argument, std::move(why));
}

std::string name_of(const detail::Handler& handler) {
  if (!handler.declared_name.empty()) return handler.declared_name;
  const std::string& name = handler.class_name;
  const std::size_t colons = name.rfind("::", name.find('<'));
  return colons == std::string::npos ? name : name.substr(colons + 2);
}

Result<ConsumerMode> mode_of(const ApplicationOptions& options) {
  const std::string& version = options.defaults_version;
  const auto same_shape = [](char given, char model) {
    return model == '.' ? given == '.' : given >= '0' && given <= '9';
  };
  if (!version.empty() && !std::ranges::equal(version, kPerHandlerSince, same_shape)) {
    return contradiction(fmt::format("the defaults version '{}' is not a date such as {}", version,
                                     kPerHandlerSince));
  }
  return options.unconfigured_handler_consumer_mode.value_or(
      version >= kPerHandlerSince ? ConsumerMode::per_handler : ConsumerMode::default_app_consumer);
}

/// Functions cannot be compared, so only their presence counts.
auto comparable(const ConsumerSettings& s) {
  return std::tuple(
      s.threads, s.concurrent_keys, s.max_fetch_size, s.max_fetch_bytes, s.max_wait, s.min_index,
      s.max_index_exclusive, s.type_filter, s.filter_message_target, s.single_tracker,
      s.ignore_segment, s.client_controlled_index, s.store_position_manually, s.passive,
      s.await_async_results, s.await_send_and_forget, s.exclusive, s.exclusive_before_min_index,
      s.exclusive_after_max_index, s.error_handler, static_cast<bool>(s.flow_regulator),
      s.batch_interceptors.size(), s.handler_interceptors.size(), s.dispatch_interceptors.size());
}

Result<void> check_settings(const ConsumerSettings& settings) {
  constexpr std::uint32_t kMaxThreads = kSegments;
  constexpr std::uint32_t kMaxConcurrentKeys = 4096;
  if (Result<void> named = routing::check_name("consumer's name", settings.name); !named)
    return named;
  if (settings.threads < 1 || settings.threads > kMaxThreads) {
    return contradiction(fmt::format("the consumer '{}' must have from 1 to {} threads",
                                     settings.name, kMaxThreads));
  }
  if (settings.concurrent_keys < 1 || settings.concurrent_keys > kMaxConcurrentKeys) {
    return contradiction(fmt::format("the consumer '{}' must have from 1 to {} concurrent keys",
                                     settings.name, kMaxConcurrentKeys));
  }
  if (settings.concurrent_keys > 1 && settings.ignore_segment) {
    return contradiction(fmt::format(
        "the consumer '{}' cannot have both concurrent_keys and ignore_segment", settings.name));
  }
  if (settings.client_controlled_index != static_cast<bool>(settings.next_index)) {
    return contradiction(fmt::format(
        "the consumer '{}' needs both client_controlled_index and next_index, or neither",
        settings.name));
  }
  if (settings.max_wait <= Duration()) {
    return contradiction(
        fmt::format("the max_wait of the consumer '{}' must be above zero", settings.name));
  }
  return {};
}

/// The parts of `spans` that this consumer leaves to the next consumer.
std::vector<Span> passed_on(const std::vector<Span>& spans, const ConsumerSettings& settings) {
  if (!settings.exclusive) return spans;
  std::vector<Span> left;
  for (const Span span : spans) {
    if (!settings.exclusive_before_min_index && settings.min_index) {
      left.push_back({span.from, std::min(span.to, *settings.min_index)});
    }
    if (!settings.exclusive_after_max_index && settings.max_index_exclusive) {
      left.push_back({std::max(span.from, *settings.max_index_exclusive), span.to});
    }
  }
  std::erase_if(left, [](Span span) { return span.from >= span.to; });
  return left;
}

}  // namespace

Result<std::vector<PlannedConsumer>> Assignment::plan(const ApplicationBuilder& builder) {
  const Result<ConsumerMode> mode =
      routing::check_name("application's name", builder.options.name).and_then([&] {
        return mode_of(builder.options);
      });
  if (!mode) return fail(mode.error());
  Assignment assignment(builder, *mode);
  for (const detail::Handler& handler : builder.handlers_) {
    if (const Result<void> assigned = assignment.assign(handler); !assigned)
      return fail(assigned.error());
  }
  std::erase_if(assignment.declared_,
                [](const PlannedConsumer& each) { return each.bindings.empty(); });
  return std::move(assignment.declared_);
}

std::vector<ConsumerSettings> Assignment::candidates(const detail::Handler& handler) const {
  const std::string own_name = fmt::format("{}_{}", builder_.options.name, name_of(handler));
  std::vector<ConsumerSettings> found;
  if (handler.consumer) {
    found.push_back(*handler.consumer);
    if (found.back().name.empty()) found.back().name = own_name;
  }
  const std::string& qualified = handler.class_name;
  for (std::size_t end = qualified.rfind("::", qualified.find('<'));
       end != std::string::npos && end > 0; end = qualified.rfind("::", end - 1)) {
    for (const auto& [package, settings] : builder_.packages_) {
      if (package == std::string_view(qualified).substr(0, end)) found.push_back(settings);
    }
  }
  for (const auto& [settings, accepts] : builder_.consumers_) {
    if (!accepts || accepts({qualified, name_of(handler), handler.log, handler.payload_type})) {
      found.push_back(settings);
    }
  }
  const auto defaults = builder_.defaults_.find(handler.log);
  found.push_back(defaults != builder_.defaults_.end() ? defaults->second : ConsumerSettings());
  found.back().name = mode_ == ConsumerMode::per_handler
                          ? own_name
                          : fmt::format("{}_{}", builder_.options.name,
                                        kLogSuffixes.at(static_cast<std::size_t>(handler.log)));
  for (ConsumerSettings& each : found) {
    if (each.stream.empty()) each.stream = stream_of(handler.log);
  }
  return found;
}

Result<PlannedConsumer*> Assignment::declare(const ConsumerSettings& settings) {
  if (const Result<void> valid = check_settings(settings); !valid) return fail(valid.error());
  for (PlannedConsumer& each : declared_) {
    const ConsumerSettings& other = each.settings;
    if (other.name != settings.name || other.stream != settings.stream ||
        other.namespace_name != settings.namespace_name) {
      continue;
    }
    if (comparable(other) == comparable(settings)) return &each;
    return contradiction(
        fmt::format("the consumer '{}' of '{}' is declared twice, with different settings",
                    settings.name, settings.stream));
  }
  return &declared_.emplace_back(PlannedConsumer{settings});
}

Result<void> Assignment::assign(const detail::Handler& handler) {
  const std::vector<ConsumerSettings> all = candidates(handler);
  const std::string name = name_of(handler);
  std::vector<Span> spans{Span{}};
  std::vector<std::string> used;
  for (const ConsumerSettings& settings : all) {
    // Nobody declared the default consumer, so it counts only if some span is left for it.
    if (spans.empty() && &settings == &all.back()) break;
    const Result<PlannedConsumer*> consumer = declare(settings);
    if (!consumer) return fail(consumer.error());
    if (spans.empty() || std::ranges::count(used, settings.name) > 0) continue;
    used.push_back(settings.name);
    std::uint64_t namesakes = 0;
    for (const Binding& other : (*consumer)->bindings) {
      if (other.name != name) continue;
      if (other.handler.class_name != handler.class_name) {
        return contradiction(
            fmt::format("the handlers {} and {} are both called '{}'; declare another name",
                        other.handler.class_name, handler.class_name, name));
      }
      namesakes += other.handler.payload_type == handler.payload_type ? 1 : 0;
    }
    (*consumer)->bindings.push_back(
        {handler, name, hash(name, hash(handler.payload_type, namesakes)), spans});
    spans = passed_on(spans, settings);
  }
  return {};
}

}  // namespace weir::tracking
