//! Running a statement as a key, to see what its agent would get.

use sqlgate_store::audit::Event;

use super::{Admin, Permission, Result, Simulation, SimulationRequest};
use crate::identity::Person;
use crate::tools::ToolKind;
use crate::{Call, Caller, Channel, Credential, Reply, ToolError};

/// What came of running a statement.
pub struct Trial {
    /// What it compiled to, or why it was refused.
    pub simulation: Simulation,
    /// What the key's agent would have been told, unless it was refused before it ran.
    pub outcome: Option<Result<Reply, ToolError>>,
}

impl Admin {
    /// Calls the tool that suits the statement, under the key's rules and limits. A write waits for its approval as
    /// any other does.
    pub async fn run_as_key(&self, request: &SimulationRequest) -> Result<Trial> {
        self.require(Permission::Run, "run")?;
        let simulation = self.simulate(request).await?;
        let caller = self.gateway.authenticate(&Credential::Named(request.key.clone()));
        let (Some(kind), Ok(caller)) = (simulation.kind, caller) else {
            return Ok(Trial { simulation, outcome: None });
        };
        let (key, database) = (Some(caller.key.name.clone()), Some(caller.key.settings.database.clone()));
        let person = Person::new(&self.actor.name, self.actor.name.strip_prefix("member:"));
        let caller = Caller { key: self.gateway.identity.people.key(&caller.key, person) };
        self.gateway.record(&Event { key, database, ..self.event("run").with_sql(&request.sql) });
        let tool = if kind == ToolKind::Dml { "execute_dml_sql" } else { "execute_query_sql" };
        let dialect = request.dialect.as_deref().map(|dialect| ("dialect", dialect));
        let arguments: Vec<_> = [("sql", request.sql.as_str())].into_iter().chain(dialect).collect();
        let call = Call { client: Some(&self.actor.name), ..Call::new(tool, &arguments, Channel::Console) };
        Ok(Trial { simulation, outcome: Some(self.gateway.call(&caller, &call).await) })
    }
}
