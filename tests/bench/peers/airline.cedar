// The rules of examples/rules/airline.yaml, so that one evaluation gives all four verdicts.
// Cedar has no regular expressions: airports, dates and `calculate`'s expression go unchecked.

permit (principal, action in [
    Action::"get_user_details", Action::"get_reservation_details", Action::"list_all_airports",
    Action::"search_direct_flight", Action::"search_onestop_flight", Action::"think",
    Action::"transfer_to_human_agents", Action::"calculate", Action::"book_reservation",
    Action::"update_reservation_flights", Action::"update_reservation_baggages"
], resource);

@verdict("ask")
permit (principal, action in [Action::"book_reservation", Action::"update_reservation_flights"], resource)
when { context.cabin == "business" };

@verdict("ask")
permit (principal, action == Action::"book_reservation", resource)
when { context.largest_payment > 500 };

forbid (principal, action == Action::"book_reservation", resource)
when { context.payment_count > 5 };

forbid (principal, action in [Action::"update_reservation_flights", Action::"update_reservation_baggages"], resource)
when { context.payment_id like "certificate_*" };

@verdict("ask")
permit (principal, action in [Action::"cancel_reservation", Action::"update_reservation_passengers"], resource);

permit (principal, action == Action::"send_certificate", resource)
when { context.amount <= 50 };

@verdict("ask")
permit (principal, action == Action::"send_certificate", resource)
when { context.amount > 50 && context.amount <= 150 };

// What the schema cannot say.
@verdict("invalid")
forbid (principal, action in [Action::"book_reservation", Action::"update_reservation_flights", Action::"send_certificate"], resource)
unless {
    if action == Action::"send_certificate" then context.amount >= 1
    else ["basic_economy", "economy", "business"].contains(context.cabin) &&
        (action == Action::"update_reservation_flights" ||
         ["one_way", "round_trip"].contains(context.flight_type) &&
         ["yes", "no"].contains(context.insurance))
};
