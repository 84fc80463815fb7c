#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/client/session.h"
#include "core/frontends/api/errands.h"
#include "core/frontends/api/queue_desk.h"
#include "core/frontends/api/requester.h"
#include "core/frontends/api/server.h"
#include "core/frontends/api/watches.h"
#include "core/frontends/gateway.h"

namespace weir::api {

/// The client through which the front end acts for one user in one namespace. Its node vouches for
/// the user, so the nodes judge each of its requests as they would that user's own.
class Delegate {
 public:
  /// What all delegates share.
  struct Context {
    Environment environment;
    const Config config;
    trace::Tracer tracer;
    frontends::Gateway gateway;
    std::size_t running_errands = 0;
  };

  /// The user's name is empty while there are no users.
  Delegate(Context& shared, const std::string& user, std::string name);
  Delegate(const Delegate&) = delete;
  Delegate& operator=(const Delegate&) = delete;
  ~Delegate();

  /// Runs `next` once the map has what the node knows, or after a short while.
  void catch_up(Callback next);
  /// Gives the queue's desk, which is valid during the call.
  void with_desk(const std::string& queue, Completion<QueueDesk*> done);
  /// Closes the desks that have not been used since the last call.
  void tidy();

  /// Wraps a callback so that it does nothing once the delegate is being destroyed.
  template <class Function>
  [[nodiscard]] auto guard(Function function) const {
    return lifetime_.guard(std::move(function));
  }

  Context& context;
  const std::string namespace_name;

 private:
  std::shared_ptr<Client> client_;

 public:
  client::Session& session;
  Errands errands;
  Watches watches;
  Requester requester;

 private:
  void await_version();
  QueueDesk& desk_for(const wire::DestinationMap& queue);

  CatalogVersion caught_up_;
  std::vector<Callback> behind_;
  std::map<CatalogVersion, QueueDesk> desks_;
  Lifetime lifetime_;
};

}  // namespace weir::api
