#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <utility>

#include "tools/weir/commands.h"
#include "tools/weir/values.h"

namespace weir::cli {
namespace {

using Parsed = std::variant<ExitStatus, Request>;

Result<Header> header(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not NAME=VALUE", text));
  }
  return Header{text.substr(0, equals), text.substr(equals + 1)};
}

Result<Read::Position> position(const std::string& text) {
  if (text == "start") return Read::Edge::start;
  if (text == "end") return Read::Edge::end;
  if (const auto offset = count<std::uint64_t>(text)) return Offset(*offset);
  if (const auto time = parse_time(text)) return *time;
  return fail(
      ErrorCode::invalid_argument,
      fmt::format("'{}' is not start, end, an offset or a time such as 2024-05-01T12:00:00Z",
                  text));
}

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

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "weir " WEIR_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n"
        "  weir serve &\n"
        "  weir stream create orders --bind 'orders/#'\n"
        "  weir publish orders/eu hello\n"
        "  weir read orders\n\n"
        "Exit status: 0 success, 1 the operation failed, 2 wrong usage.");
    // Only for the help: `weir::serve` reads that command's flags.
    app_.add_subcommand("serve", "Run a node");
    client_command(app_, "status", "Show nodes, partitions, leaders, epochs and lag", status_,
                   "weir status --server 127.0.0.1:7421 --json");
    add_stream();
    add_publish();
    add_read();
    add_handoff();
  }

  Parsed parse(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      if (parsed_) return std::move(*parsed_);
      print_error("a command is needed\n" + app_.help());
    } catch (const CLI::Success& asked) {
      app_.exit(asked);
      return ExitStatus::success;
    } catch (const CLI::ParseError& mistake) {
      print_error(fmt::format("{}\nRun with --help for the usage.", mistake.what()));
    }
    return ExitStatus::usage;
  }

 private:
  /// `check` sees the command once all its arguments are in.
  CLI::App& client_command(
      CLI::App& parent, const std::string& name, const std::string& help, const auto& command,
      const std::string& examples, const Callback& check = [] {}) {
    CLI::App& app = *parent.add_subcommand(name, help);
    app.footer("Examples:\n  " + examples);
    const std::string group = "Client options";
    ClientOptions& client = request_.client;
    values(app, "--server", "HOST:PORT,...", client.servers, host_and_port, "Any of the nodes")
        ->delimiter(',')
        ->default_str(ClientOptions().servers.front())
        ->group(group);
    value(app, "--namespace", "NAME", client.namespace_name, any_text, "Where the names belong")
        ->default_str(client.namespace_name)
        ->group(group);
    value(app, "--timeout", "DURATION", client.timeout, parse_duration,
          "Bounds each operation, with its retries")
        ->default_str(format_duration(client.timeout))
        ->group(group);
    // CLI11 would apply the variables to the commands that were not named too, over the flags.
    app.preparse_callback([&app](std::size_t) {
      app.get_option("--server")->envname("WEIR_SERVER");
      app.get_option("--namespace")->envname("WEIR_NAMESPACE");
    });
    app.add_flag("--json", request_.json, "Print JSON, one object a line")->group(group);
    app.callback([this, &command, check] {
      check();
      request_.command = command;
      parsed_ = request_;
    });
    return app;
  }

  void add_stream() {
    CLI::App& stream = *app_.add_subcommand("stream", "Create, list, describe or delete streams");
    stream.require_subcommand(0, 1);
    stream.footer("Examples:\n  weir stream create orders --bind 'orders/#'\n  weir stream list");

    CLI::App& create = client_command(stream, "create", "Create a stream", create_,
                                      "weir stream create orders --bind 'orders/#' --partitions 4");
    StreamOptions& options = create_.options;
    stream_name(create, options.name);
    values(create, "--bind", "FILTER", options.bindings, any_text,
           "Topics to store: + is one level, a final # any number; may be repeated")
        ->required();
    value(create, "--partitions", "N", options.partitions, count<std::uint32_t, 1>,
          "Each keeps its own order")
        ->default_str(std::to_string(options.partitions));
    value(create, "--replicas", "N", options.replicas, count<std::uint32_t, 1>,
          "By default three, or all nodes if there are fewer");
    value(create, "--receipt-window", "DURATION", options.receipt_window, parse_duration,
          "How long a repeated id is recognised")
        ->default_str(format_duration(options.receipt_window));
    value(create, "--receipt-capacity", "N", options.receipt_capacity, count<std::uint32_t, 1>,
          "How many ids a partition remembers at once")
        ->default_str(std::to_string(options.receipt_capacity));
    value(create, "--segment-bytes", "SIZE", options.segment_bytes, parse_size,
          "The size of each file of messages")
        ->default_str(format_size(options.segment_bytes));

    client_command(stream, "list", "List the streams", list_, "weir stream list --json");
    stream_name(client_command(stream, "info", "Show a stream's settings and partitions", describe_,
                               "weir stream info orders"),
                describe_.name);
    stream_name(client_command(stream, "delete", "Delete a stream and its messages", delete_,
                               "weir stream delete orders"),
                delete_.name);
  }

  void add_publish() {
    CLI::App& app =
        client_command(app_, "publish", "Publish to the streams bound to a topic", publish_,
                       "weir publish orders/eu '{\"total\": 12}' --key alice --id order-7\n"
                       "  seq 1000 | weir publish numbers --lines --json");
    Message& message = publish_.message;
    value(app, "TOPIC", "", message.topic, any_text, "Levels separated by /")->required();
    CLI::Option* payload = value(app, "PAYLOAD", "", message.payload, any_text, "The message");
    CLI::Option* file = value(app, "--file", "FILE", publish_.file, any_text,
                              "Take the payload from a file, or standard input for -")
                            ->excludes(payload);
    app.add_flag("--lines", publish_.lines, "Send each line of standard input as a message")
        ->excludes(payload, file);
    value(app, "--key", "KEY", message.key, any_text, "Chooses the partition");
    value(app, "--id", "ID", message.id, any_text,
          "A repeat with this id is stored once; with --lines, line N has ID:N");
    values(app, "--header", "NAME=VALUE", message.headers, header, "May be repeated");
  }

  void add_read() {
    CLI::App& app = client_command(app_, "read", "Print a stream's messages", read_,
                                   "weir read orders --json\n"
                                   "  weir read orders --partition 0 --from 100 --count 10\n"
                                   "  weir read orders --from end --follow");
    stream_name(app, read_.stream);
    value(app, "--partition", "P", read_.partition, count<std::uint32_t>, "By default all of them");
    value(app, "--from", "start|end|OFFSET|TIME", read_.from, position,
          "A time is written as 2024-05-01T12:00:00Z")
        ->default_str("start");
    value(app, "--count", "N", read_.count, count<std::uint64_t>, "Stop after this many messages");
    app.add_flag("--follow", read_.follow, "Wait for new messages at the end");
  }

  void add_handoff() {
    CLI::App& app =
        client_command(app_, "handoff", "Move a partition to other nodes", handoff_,
                       "weir handoff orders 0 --to 2,3,4\n  weir handoff orders 0 --abort", [this] {
                         if (handoff_.to.empty() && !handoff_.abort)
                           throw CLI::RequiredError("--to or --abort");
                       });
    stream_name(app, handoff_.stream);
    value(app, "PARTITION", "", handoff_.partition, count<std::uint32_t>, "From 0")->required();
    CLI::Option* to =
        values(app, "--to", "NODE,...", handoff_.to, node_id, "The new replicas")->delimiter(',');
    app.add_flag("--abort", handoff_.abort, "Stop the handoff in progress")->excludes(to);
  }

  static void stream_name(CLI::App& app, std::string& name) {
    value(app, "NAME", "", name, any_text, "The stream")->required();
  }

  CLI::App app_{"Weir, a replicated message broker.", "weir"};
  std::optional<Parsed> parsed_;

  Request request_;
  Status status_;
  CreateStream create_;
  ListStreams list_;
  DescribeStream describe_;
  DeleteStream delete_;
  Publish publish_;
  Read read_;
  Handoff handoff_;
};

}  // namespace

Parsed parse_command_line(int argc, char** argv) { return Parser().parse(argc, argv); }

}  // namespace weir::cli
