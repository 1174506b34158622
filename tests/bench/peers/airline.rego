# The tools and rules of examples/rules/airline.yaml. The tool's name is a function's first
# argument, which OPA indexes.
package airline

one := verdict(input.tool_name, input.parameters)

many := [verdict(call.tool_name, call.parameters) | some call in input]

verdict(tool, p) := "invalid" if {
	not valid(tool, p)
} else := "deny" if {
	deny(tool, p)
} else := "ask" if {
	ask(tool, p)
} else := "allow" if {
	allow(tool, p)
} else := "deny"

allow(tool, _) if tool in {
	"get_user_details", "get_reservation_details", "list_all_airports", "search_direct_flight",
	"search_onestop_flight", "think", "transfer_to_human_agents", "book_reservation",
	"update_reservation_flights", "update_reservation_baggages",
}

allow("calculate", p) if regex.match(`^[0-9+*/(). -]+$`, p.expression)

allow("send_certificate", p) if p.amount <= 50

ask("book_reservation", p) if p.cabin == "business"

ask("update_reservation_flights", p) if p.cabin == "business"

ask("book_reservation", p) if p.payment_methods[_].amount > 500

ask("cancel_reservation", _)

ask("update_reservation_passengers", _)

ask("send_certificate", p) if {
	p.amount > 50
	p.amount <= 150
}

deny("book_reservation", p) if count(p.payment_methods) > 5

deny("update_reservation_flights", p) if startswith(p.payment_id, "certificate_")

deny("update_reservation_baggages", p) if startswith(p.payment_id, "certificate_")

valid("get_user_details", {"user_id": text}) if is_string(text)

valid("get_reservation_details", {"reservation_id": text}) if is_string(text)

valid("cancel_reservation", {"reservation_id": text}) if is_string(text)

valid("calculate", {"expression": text}) if is_string(text)

valid("think", {"thought": text}) if is_string(text)

valid("transfer_to_human_agents", {"summary": text}) if is_string(text)

valid("list_all_airports", {})

valid("search_direct_flight", p) if search(p)

valid("search_onestop_flight", p) if search(p)

valid("send_certificate", {"user_id": user, "amount": amount}) if {
	is_string(user)
	integer(amount)
	amount >= 1
}

valid("book_reservation", p) if {
	count(p) == 11
	is_string(p.user_id)
	is_string(p.origin)
	is_string(p.destination)
	p.flight_type in {"one_way", "round_trip"}
	cabin(p.cabin)
	flights(p.flights)
	passengers(p.passengers)
	payments(p.payment_methods)
	integer(p.total_baggages)
	integer(p.nonfree_baggages)
	p.insurance in {"yes", "no"}
}

valid("update_reservation_flights", p) if {
	count(p) == 4
	is_string(p.reservation_id)
	cabin(p.cabin)
	flights(p.flights)
	is_string(p.payment_id)
}

valid("update_reservation_baggages", p) if {
	count(p) == 4
	is_string(p.reservation_id)
	integer(p.total_baggages)
	integer(p.nonfree_baggages)
	is_string(p.payment_id)
}

valid("update_reservation_passengers", {"reservation_id": id, "passengers": list}) if {
	is_string(id)
	passengers(list)
}

search({"origin": origin, "destination": destination, "date": date}) if {
	regex.match(`^[A-Z]{3}$`, origin)
	regex.match(`^[A-Z]{3}$`, destination)
	regex.match(`^\d{4}-\d\d-\d\d$`, date)
}

cabin(name) if name in {"basic_economy", "economy", "business"}

integer(number) if round(number) == number

flights(list) if {
	is_array(list)
	every item in list {
		count(item) == 2
		is_string(item.flight_number)
		is_string(item.date)
	}
}

passengers(list) if {
	is_array(list)
	every item in list {
		count(item) == 3
		is_string(item.first_name)
		is_string(item.last_name)
		is_string(item.dob)
	}
}

payments(list) if {
	is_array(list)
	every item in list {
		count(item) == 2
		is_string(item.payment_id)
		is_number(item.amount)
	}
}
