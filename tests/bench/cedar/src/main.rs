//! usage: cedar-verdict POLICIES SCHEMA CALLS SECONDS [sliced]
//!
//! What ../verdict.c does, with Cedar: takes each line of CALLS from its bytes to its verdict, for
//! SECONDS, and prints the same JSON. With `sliced`, a call is shown only the policies that name its
//! tool, which Cedar leaves to its caller.

use cedar_policy::{
    ActionConstraint, Authorizer, Context, Decision, Entities, EntityUid, PolicyId, PolicySet,
    Request, RestrictedExpression, Schema,
};
use serde_json::{json, Map, Value};
use std::{collections::HashMap, env, error::Error, fs, hint::black_box};

#[derive(serde::Deserialize)]
struct Call<'a> {
    tool_name: &'a str,
    parameters: Map<String, Value>,
}

struct Judge {
    authorizer: Authorizer,
    schema: Schema,
    entities: Entities,
    agent: EntityUid,
    resource: EntityUid,
    policies: PolicySet,
    /// Each tool's action, and its slice of the policies.
    tools: HashMap<String, (EntityUid, Option<PolicySet>)>,
    /// The policies that have @verdict.
    verdicts: HashMap<PolicyId, String>,
}

/// Building the context directly is faster than Context::from_json_str().
fn convert(value: Value) -> Option<RestrictedExpression> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(truth) => RestrictedExpression::new_bool(truth),
        Value::Number(number) => RestrictedExpression::new_long(number.as_i64()?),
        Value::String(text) => RestrictedExpression::new_string(text),
        Value::Array(items) => {
            let items: Option<Vec<_>> = items.into_iter().map(convert).collect();
            RestrictedExpression::new_set(items?)
        }
        Value::Object(fields) => RestrictedExpression::new_record(convert_fields(fields)?).ok()?,
    })
}

fn convert_fields(fields: Map<String, Value>) -> Option<Vec<(String, RestrictedExpression)>> {
    let pairs = fields.into_iter();
    pairs.map(|(key, value)| Some((key, convert(value)?))).collect()
}

/// Cedar can neither count a set nor look into its records, so its caller does.
fn sum_up_payments(parameters: &mut Map<String, Value>) {
    if let Some(Value::Array(payments)) = parameters.get("payment_methods") {
        let amounts = payments.iter().filter_map(|each| each["amount"].as_i64());
        let (largest, count) = (amounts.max().unwrap_or(0), payments.len());
        parameters.insert("largest_payment".into(), largest.into());
        parameters.insert("payment_count".into(), count.into());
    }
}

impl Judge {
    fn load(policies: &str, schema: &str, sliced: bool) -> Result<Self, Box<dyn Error>> {
        let policies: PolicySet = fs::read_to_string(policies)?.parse()?;
        let (schema, _) = Schema::from_cedarschema_str(&fs::read_to_string(schema)?)?;
        let mut tools = HashMap::new();
        for action in schema.actions() {
            let name = action.id().unescaped().to_string();
            tools.insert(name, (action.clone(), sliced.then(PolicySet::new)));
        }
        let mut verdicts = HashMap::new();
        for policy in policies.policies() {
            if let Some(verdict) = policy.annotation("verdict") {
                verdicts.insert(policy.id().clone(), verdict.to_string());
            }
            let actions = match policy.action_constraint() {
                ActionConstraint::Eq(action) => vec![action],
                ActionConstraint::In(actions) => actions,
                ActionConstraint::Any => return Err("a policy names no action".into()),
            };
            for action in actions {
                if let Some((_, Some(slice))) = tools.get_mut(action.id().unescaped()) {
                    slice.add(policy.clone())?;
                }
            }
        }
        Ok(Judge {
            authorizer: Authorizer::new(),
            entities: Entities::empty(),
            agent: r#"Agent::"support""#.parse()?,
            resource: r#"Service::"airline""#.parse()?,
            schema,
            policies,
            tools,
            verdicts,
        })
    }

    /// None if the call is invalid.
    fn decide(&self, line: &str) -> Option<&'static str> {
        let mut call: Call = serde_json::from_str(line).ok()?;
        let (action, slice) = self.tools.get(call.tool_name)?;
        sum_up_payments(&mut call.parameters);
        let context = Context::from_pairs(convert_fields(call.parameters)?).ok()?;
        let (agent, resource) = (self.agent.clone(), self.resource.clone());
        let request = Request::new(agent, action.clone(), resource, context, Some(&self.schema));
        let policies = slice.as_ref().unwrap_or(&self.policies);
        let response = self.authorizer.is_authorized(&request.ok()?, policies, &self.entities);
        let says = |verdict: &str| {
            let mut deciding = response.diagnostics().reason();
            deciding.any(|id| self.verdicts.get(id).is_some_and(|its| its == verdict))
        };
        match response.decision() {
            Decision::Deny if says("invalid") => None,
            Decision::Deny => Some("deny"),
            Decision::Allow if says("ask") => Some("ask"),
            Decision::Allow => Some("allow"),
        }
    }
}

fn cpu_seconds() -> f64 {
    const CLOCK_THREAD_CPUTIME_ID: i32 = 3;
    extern "C" {
        fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
    }
    let mut time = [0; 2];
    assert_eq!(unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    time[0] as f64 + time[1] as f64 / 1e9
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = env::args().collect();
    let began = cpu_seconds();
    let judge = Judge::load(&args[1], &args[2], args.len() > 5)?;
    let load_seconds = cpu_seconds() - began;
    let calls = fs::read_to_string(&args[3])?;
    let lines: Vec<&str> = calls.lines().collect();
    let seconds: f64 = args[4].parse()?;

    let verdicts = lines.iter().map(|line| judge.decide(line).unwrap_or("invalid"));
    let verdicts: Vec<&str> = verdicts.collect();
    let (warm, mut count) = (cpu_seconds(), 0);
    while count == 0 || cpu_seconds() - warm < seconds {
        for line in &lines {
            black_box(judge.decide(black_box(line)));
        }
        count += lines.len();
    }
    let each = (cpu_seconds() - warm) / count as f64;
    println!("{}", json!({"verdicts": verdicts, "load_seconds": load_seconds, "seconds": each}));
    Ok(())
}
