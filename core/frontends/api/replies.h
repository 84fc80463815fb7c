#pragma once

// How results and failures become responses.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/client/tools/json.h"
#include "core/frontends/gateway.h"
#include "core/frontends/http/service.h"

namespace weir::api {

using tools::Json;

/// What became of a request that has not succeeded. A later one leaves more in doubt.
enum class Fate : std::uint8_t {
  refused,   ///< It has changed nothing that is stored, and never will.
  rejected,  ///< A program or a handler has said no.
  failed,    ///< A handler has thrown.
  partial,   ///< Some of it has taken effect, and the rest has been refused.
  unknown,
};

struct Problem {
  /// With the fate that the error implies.
  Problem(Error why);  // NOLINT(google-explicit-constructor)
  Problem(Error why, Fate what) : error(std::move(why)), fate(what) {}

  [[nodiscard]] unsigned status() const;
  [[nodiscard]] Json json() const;

  Error error;
  Fate fate;
};

/// Sums up the parts of one request.
class Tally {
 public:
  void succeeded() { any_succeeded_ = true; }
  void failed(const Problem& problem);
  /// Nothing if every part has succeeded.
  [[nodiscard]] std::optional<Problem> problem() const;

 private:
  std::optional<Problem> worst_;
  bool any_succeeded_ = false;
};

/// `{"NAME":[ITEMS]}`, and the fields of `more`. The items are JSON.
std::string list_text(std::string_view name, const std::vector<std::string>& items,
                      const Json& more = Json::object());
/// A JSON object's text, with the fields of `more` too.
std::string with_fields(std::string object, const Json& more);

/// By operation and status.
using ResponseCounts = std::map<std::pair<std::string_view, unsigned>, std::uint64_t>;

/// Answers one request, and counts that.
struct Responder {
  void send(http::Response response, Callback read = nullptr) const;
  /// `object` is a JSON object's text. With a problem, it gains the field "error".
  void reply(std::string object, std::optional<Problem> problem = std::nullopt,
             Callback read = nullptr) const;
  void fail(const Problem& problem) const { reply("{}", problem); }
  [[nodiscard]] bool wanted() const { return !exchange.wanted().expired(); }

  http::Exchange exchange;
  /// Lines for the head of any response.
  std::string head;
  std::shared_ptr<ResponseCounts> counts;
  /// Valid while the request is wanted.
  const frontends::Gateway* gateway = nullptr;
  std::string_view operation{};
};

/// For what is refused before any operation sees it.
http::Response response_to(const http::Refusal& refusal);

}  // namespace weir::api
