#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/broker/catalog_view.h"
#include "core/broker/rights.h"

namespace weir::broker {

/// Where a request came from.
struct Caller {
  partition::SessionId session;
  Credentials credentials;
};

/// Decides who may do what. Every request is judged against the present catalog, so a changed
/// password or right takes effect on open connections too. There must be a catalog.
class Access {
 public:
  Access(const CatalogView& view, const NodeConfig& config) : view_(view), config_(config) {}

  /// Also gives a request for the home namespace its name.
  Result<void> check(const Credentials& credentials, wire::RequestBody& request) const;
  /// Of a feed that has passed `check`: the places of the messages that the user may not publish.
  [[nodiscard]] std::vector<std::uint32_t> forbidden(const Credentials& credentials,
                                                     const wire::Feed& feed) const;

  // For front ends, as in their `Gateway`.
  [[nodiscard]] Result<Rights> rights_of(const Credentials& credentials,
                                         bool admit_anonymous) const;
  Result<void> check_reading(const Rights& rights, wire::DestinationKind kind,
                             const std::string& name) const;

 private:
  /// Whether they are those of a node's front end, which has judged its clients itself.
  [[nodiscard]] bool is_node(const Credentials& credentials) const;
  [[nodiscard]] Result<const User*> identify(const Credentials& credentials) const;
  Result<void> check_write(const User& user, const wire::Write& write) const;
  Result<void> check_query(const User& user, const wire::Query& query) const;
  Result<catalog::Owner> owner_of(PartitionId partition) const;

  const CatalogView& view_;
  const NodeConfig& config_;
};

}  // namespace weir::broker
