#pragma once

// What the files that define the client commands share.

#include <CLI/CLI.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/commands.h"
#include "server/terminal/values.h"

namespace weir::cli {

using server::any_text;
using server::count;
using server::host_and_port;
using server::node_id;
using server::or_none;

template <class T>
T or_refuse(const std::string& name, Result<T> parsed) {
  if (!parsed) throw CLI::ValidationError(name, parsed.error().message);
  return std::move(*parsed);
}

/// Adds an option, or a positional argument, whose text `parse` turns into `target`.
CLI::Option* value(CLI::App& app, const std::string& name, const std::string& type, auto& target,
                   auto parse, const std::string& help) {
  const auto set = [=, &target](const std::string& text) { target = or_refuse(name, parse(text)); };
  return app.add_option_function<std::string>(name, set, help)->type_name(type);
}

/// Likewise for an option that may be repeated, with one value each time.
template <class T>
CLI::Option* values(CLI::App& app, const std::string& name, const std::string& type,
                    std::vector<T>& target, auto parse, const std::string& help) {
  const auto set = [=, &target](const CLI::results_t& texts) {
    target.clear();
    for (const std::string& text : texts) target.push_back(or_refuse(name, parse(text)));
    return true;
  };
  return app.add_option(name, CLI::callback_t(set), help)->type_name(type)->take_all();
}

inline void required_name(CLI::App& app, std::string& name, const std::string& help) {
  value(app, "NAME", "", name, any_text, help)->required();
}

/// For any type of options or of update.
void add_receipt_flags(CLI::App& app, auto& options) {
  value(app, "--receipt-window", "DURATION|none", options.receipt_window,
        or_none(parse_positive_duration),
        "Forget an id after this time; with none it lasts as long as what it wrote");
  value(app, "--receipt-capacity", "N|none", options.receipt_capacity,
        or_none(count<std::uint32_t>), "A partition that remembers this many ids refuses new ones");
}

/// The tree of commands, and the request that parsing fills in.
class CommandTree {
 public:
  /// A command's parser, and the arguments that it fills in.
  template <class T>
  struct Added {
    CLI::App& app;
    T& command;
  };

  CLI::App& root() { return root_; }
  /// A command that only holds others.
  CLI::App& family(const std::string& name, const std::string& help, const std::string& examples);

  /// Adds a command with the common options. `check` is called once its arguments are parsed.
  template <class T>
  Added<T> add(CLI::App& parent, const std::string& name, const std::string& help,
               const std::string& examples, const std::function<void(T&)>& check = {}) {
    CLI::App& app = *parent.add_subcommand(name, help);
    app.footer("Examples:\n  " + examples);
    // In `user add`, --password-file names the new user's password.
    add_client_options(app, std::is_same_v<T, AddUser> ? "--own-password-file" : "--password-file");
    const auto command = std::make_shared<T>();
    app.callback([this, command, check] {
      if (check) check(*command);
      request_.command = std::move(*command);
      complete();
    });
    return {app, *command};
  }

  /// Adds a command to a family such as `stream`. The first argument names one of that kind.
  template <class T>
  Added<T> add_named(CLI::App& parent, const std::string& name, const std::string& help,
                     const std::string& examples, const std::function<void(T&)>& check = {}) {
    const Added<T> added = add<T>(parent, name, help, examples, check);
    required_name(added.app, added.command.name, "The " + parent.get_name());
    return added;
  }

  /// Adds a family's `update` command, which refuses an update that changes nothing.
  template <class T>
  Added<T> add_update(CLI::App& parent, const std::string& examples) {
    const Added<T> added = add_named<T>(
        parent, "update", "Change the settings that are given, and keep the rest", examples,
        [&parent](T&) { require_a_setting(*parent.get_subcommand("update")); });
    value(added.app, "--replicas", "N", added.command.update.replicas, count<std::uint32_t, 1>,
          "The cluster then moves the partitions by itself");
    add_receipt_flags(added.app, added.command.update);
    return added;
  }

  [[nodiscard]] Duration timeout() const { return request_.client.timeout; }

  /// Nothing unless parsing has met a command.
  [[nodiscard]] std::optional<Request> request() const {
    return chosen_ ? std::optional(request_) : std::nullopt;
  }

 private:
  void add_client_options(CLI::App& app, const std::string& password_flag);
  static void require_a_setting(const CLI::App& app);
  void complete();

  CLI::App root_{"Weir, a replicated message broker.", "weir"};
  Request request_;
  TlsOptions tls_;
  std::optional<std::string> password_file_;
  bool chosen_ = false;
};

// These work for any type of options or of update that has the fields.

CLI::Option* add_bind_flag(CLI::App& app, auto& options) {
  const auto set = [&options](const CLI::results_t& filters) {
    options.bindings = filters;
    return true;
  };
  return app
      .add_option("--bind", CLI::callback_t(set),
                  "All the topics to store: + is one level, a final # any number; may be repeated")
      ->type_name("FILTER")
      ->take_all();
}

void add_partitions_flag(CLI::App& app, auto& options) {
  value(app, "--partitions", "N", options.partitions, count<std::uint32_t, 1>,
        "Each keeps its own order")
      ->default_str(std::to_string(options.partitions));
}

void add_segment_flag(CLI::App& app, auto& options) {
  value(app, "--segment-bytes", "SIZE", options.segment_bytes, parse_size,
        "The size of each file of messages")
      ->default_str(format_size(options.segment_bytes));
}

void add_replication_flags(CLI::App& app, auto& options) {
  value(app, "--replicas", "N", options.replicas, count<std::uint32_t, 1>,
        "By default three, or all nodes if there are fewer");
  add_receipt_flags(app, options);
}

void add_timer_flags(CLI::App& app, TimerFlags& flags);

void add_stream_commands(CommandTree& tree);
void add_queue_commands(CommandTree& tree);
void add_topic_commands(CommandTree& tree);
void add_timer_commands(CommandTree& tree);
void add_application_commands(CommandTree& tree);
void add_state_commands(CommandTree& tree);
void add_mqtt_commands(CommandTree& tree);
void add_cluster_commands(CommandTree& tree);

}  // namespace weir::cli
