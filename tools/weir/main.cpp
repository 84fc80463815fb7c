#include <exception>
#include <utility>

#include "tools/weir/commands.h"
#include "weir/connect.h"

namespace weir::cli {
namespace {

ExitStatus perform(const Request& request) {
  Client client = connect(request.client);
  const Context context{client, request.json ? json_format() : text_format(),
                        request.client.timeout};
  Result<void> result =
      std::visit([&](const auto& command) { return run(command, context); }, request.command);
  if (Result<void> flushed = flush_output(); result) result = std::move(flushed);
  if (result) return ExitStatus::success;
  print_error(result.error().message);
  return ExitStatus::failure;
}

ExitStatus dispatch(int argc, char** argv) {
  auto parsed = parse_command_line(argc, argv);
  if (auto* command = std::get_if<Serve>(&parsed)) return serve(std::move(*command));
  if (const auto* request = std::get_if<Request>(&parsed)) return perform(*request);
  return std::get<ExitStatus>(parsed);
}

}  // namespace
}  // namespace weir::cli

int main(int argc, char** argv) {
  try {
    return static_cast<int>(weir::cli::dispatch(argc, argv));
  } catch (const std::exception& error) {
    weir::cli::print_error(error.what());
    return static_cast<int>(weir::cli::ExitStatus::failure);
  }
}
