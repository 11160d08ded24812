//! `/members` and `/roles`. Signing in, and what members do to their own accounts, belong to the console.

use axum::Json;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlgate_admin::{
    Admin, Invitation, MemberRequest, MemberView, Page, Paging, Permission, RoleSettings, RoleView, SessionView,
    patched,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::extract::{Auth, Body, Path, Query};
use super::problem::{Answer, Created, Problem};
use super::version::{VersionedAnswer, tagged};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list, invite))
        .routes(routes!(show, edit, delete))
        .routes(routes!(reset))
        .routes(routes!(sessions, end_sessions))
        .routes(routes!(roles, create_role))
        .routes(routes!(show_role, edit_role, delete_role))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Member {
    /// The member's id or e-mail address.
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Role {
    /// The role's name.
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRole {
    /// Never changes.
    name: String,
    /// Shown where a role is chosen.
    #[serde(default)]
    description: String,
    /// What its members may do.
    permissions: std::collections::BTreeSet<Permission>,
}

/// A member with the link at which they choose a password.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct InvitedMember {
    member: MemberView,
    /// It works once, and is never shown again. sqlgate sends no mail.
    url: String,
    /// When the link stops working.
    #[schema(value_type = String, format = DateTime)]
    expires_at: Timestamp,
}

fn invited(admin: &Admin, Invitation { member, link }: Invitation) -> Json<InvitedMember> {
    Json(InvitedMember {
        member,
        url: link.url(admin.gateway.base_url().unwrap_or_default()),
        expires_at: link.expires_at,
    })
}

/// List the console's members
#[utoipa::path(get, path = "/members", tag = "members", security(("token" = ["members:read"])), params(Paging),
    responses((status = 200, description = "Members by e-mail address.", body = Page<MemberView>)))]
async fn list(Auth(admin): Auth, Query((paging,)): Query<(Paging,)>) -> Answer<Page<MemberView>> {
    Ok(Json(admin.members().list(&paging).await?))
}

/// Invite a member
#[utoipa::path(post, path = "/members", tag = "members", security(("token" = ["members:write"])),
    request_body = MemberRequest,
    responses((status = 201, description = "The member and their link.", body = InvitedMember)))]
async fn invite(Auth(admin): Auth, Body(request): Body<MemberRequest>) -> Created<InvitedMember> {
    Ok((StatusCode::CREATED, invited(&admin, admin.members().invite(request).await?)))
}

/// Show a member
#[utoipa::path(get, path = "/members/{id}", tag = "members", security(("token" = ["members:read"])), params(Member),
    responses((status = 200, description = "The member.", body = MemberView)))]
async fn show(Auth(admin): Auth, Path(member): Path<Member>) -> VersionedAnswer<MemberView> {
    Ok(tagged(admin.members().get(&member.id).await?))
}

/// Change a member's name, role or databases, or disable them
#[utoipa::path(patch, path = "/members/{id}", tag = "members", security(("token" = ["members:write"])), params(Member),
    request_body(content = Object, description = "A JSON merge patch of the settings: null resets one."),
    responses((status = 200, description = "The member.", body = MemberView)))]
async fn edit(Auth(admin): Auth, Path(member): Path<Member>, Body(patch): Body<Value>) -> VersionedAnswer<MemberView> {
    Ok(tagged(admin.members().edit(&member.id, |settings| patched(settings, &patch)).await?))
}

/// Remove a member
#[utoipa::path(delete, path = "/members/{id}", tag = "members", security(("token" = ["members:write"])), params(Member),
    responses((status = 204, description = "They are gone, and signed out.")))]
async fn delete(Auth(admin): Auth, Path(member): Path<Member>) -> Result<StatusCode, Problem> {
    admin.members().delete(&member.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Take away a member's password, second factor and sessions
#[utoipa::path(post, path = "/members/{id}/reset", tag = "members", security(("token" = ["members:write"])),
    params(Member), responses((status = 200, description = "The member and their new link.", body = InvitedMember)))]
async fn reset(Auth(admin): Auth, Path(member): Path<Member>) -> Answer<InvitedMember> {
    Ok(invited(&admin, admin.members().reset(&member.id).await?))
}

/// List a member's sessions
#[utoipa::path(get, path = "/members/{id}/sessions", tag = "members", security(("token" = ["members:read"])),
    params(Member), responses((status = 200, description = "The latest used first.", body = Page<SessionView>)))]
async fn sessions(Auth(admin): Auth, Path(member): Path<Member>) -> Answer<Page<SessionView>> {
    Ok(Json(admin.members().sessions(&member.id).await?.into()))
}

/// Sign a member out everywhere
#[utoipa::path(delete, path = "/members/{id}/sessions", tag = "members", security(("token" = ["members:write"])),
    params(Member), responses((status = 204, description = "Their sessions have ended.")))]
async fn end_sessions(Auth(admin): Auth, Path(member): Path<Member>) -> Result<StatusCode, Problem> {
    admin.members().end_sessions(&member.id, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List roles
#[utoipa::path(get, path = "/roles", tag = "members", security(("token" = ["members:read"])),
    responses((status = 200, description = "The built-in roles, then the others by name.", body = Page<RoleView>)))]
async fn roles(Auth(admin): Auth) -> Answer<Page<RoleView>> {
    Ok(Json(admin.roles().list().await?.into()))
}

/// Add a role
#[utoipa::path(post, path = "/roles", tag = "members", security(("token" = ["members:write"])), request_body = NewRole,
    responses((status = 201, description = "The role.", body = RoleView)))]
async fn create_role(Auth(admin): Auth, Body(role): Body<NewRole>) -> Created<RoleView> {
    let settings = RoleSettings { description: role.description, permissions: role.permissions };
    Ok((StatusCode::CREATED, Json(admin.roles().create(&role.name, settings).await?)))
}

/// Show a role
#[utoipa::path(get, path = "/roles/{name}", tag = "members", security(("token" = ["members:read"])), params(Role),
    responses((status = 200, description = "The role.", body = RoleView)))]
async fn show_role(Auth(admin): Auth, Path(role): Path<Role>) -> VersionedAnswer<RoleView> {
    Ok(tagged(admin.roles().get(&role.name).await?))
}

/// Change a role
#[utoipa::path(patch, path = "/roles/{name}", tag = "members", security(("token" = ["members:write"])), params(Role),
    request_body(content = Object, description = "A JSON merge patch of the settings."),
    responses((status = 200, description = "The role.", body = RoleView)))]
async fn edit_role(Auth(admin): Auth, Path(role): Path<Role>, Body(patch): Body<Value>) -> VersionedAnswer<RoleView> {
    Ok(tagged(admin.roles().edit(&role.name, |settings| patched(settings, &patch)).await?))
}

/// Remove a role that no member has
#[utoipa::path(delete, path = "/roles/{name}", tag = "members", security(("token" = ["members:write"])), params(Role),
    responses((status = 204, description = "It is gone.")))]
async fn delete_role(Auth(admin): Auth, Path(role): Path<Role>) -> Result<StatusCode, Problem> {
    admin.roles().delete(&role.name).await?;
    Ok(StatusCode::NO_CONTENT)
}
