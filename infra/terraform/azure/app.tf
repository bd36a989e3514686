locals {
  client_id = azurerm_user_assigned_identity.functions.client_id

  settings = {
    AZURE_CLIENT_ID = local.client_id
    # These are full addresses, because __accountName assumes the public cloud.
    AzureWebJobsStorage__blobServiceUri       = azurerm_storage_account.this.primary_blob_endpoint
    AzureWebJobsStorage__queueServiceUri      = azurerm_storage_account.this.primary_queue_endpoint
    AzureWebJobsStorage__tableServiceUri      = azurerm_storage_account.this.primary_table_endpoint
    AzureWebJobsStorage__credential           = "managedidentity"
    AzureWebJobsStorage__clientId             = local.client_id
    APPLICATIONINSIGHTS_AUTHENTICATION_STRING = "ClientId=${local.client_id};Authorization=AAD"

    TAGFOLLOW_SUBSCRIPTION   = local.subscription
    TAGFOLLOW_ARM_ENDPOINT   = jsondecode(azurerm_resource_group_template_deployment.ledger.output_content).armEndpoint.value
    TAGFOLLOW_LEDGER         = local.ledger_url
    TAGFOLLOW_SETTLE_SECONDS = var.settle_seconds
    TAGFOLLOW_RATE           = var.rate
    TAGFOLLOW_START_PAUSED   = var.start_paused

    # Encoded, the policy has no line breaks to lose, and a function can tell if it was cut short.
    TAGFOLLOW_POLICY_TEXT = "base64(${base64encode(var.policy_text)})"
  }

  app_arguments = [
    "--subscription", local.subscription,
    "--resource-group", local.group,
    "--name", azurerm_function_app_flex_consumption.this.name,
    "--output", "none",
  ]
}

resource "azurerm_service_plan" "this" {
  name                = "tagfollow"
  resource_group_name = local.group
  location            = var.location
  os_type             = "Linux"
  sku_name            = "FC1"
  tags                = var.tags
}

resource "azurerm_function_app_flex_consumption" "this" {
  name                   = "tagfollow-${local.suffix}"
  resource_group_name    = local.group
  location               = var.location
  service_plan_id        = azurerm_service_plan.this.id
  runtime_name           = "python"
  runtime_version        = "3.13"
  instance_memory_in_mb  = 2048
  maximum_instance_count = var.max_concurrency
  https_only             = true
  app_settings           = local.settings
  tags                   = var.tags

  storage_container_type            = "blobContainer"
  storage_container_endpoint        = "${azurerm_storage_account.this.primary_blob_endpoint}${azurerm_storage_container.this["bundle"].name}"
  storage_authentication_type       = "UserAssignedIdentity"
  storage_user_assigned_identity_id = azurerm_user_assigned_identity.functions.id

  identity {
    type         = "UserAssigned"
    identity_ids = [azurerm_user_assigned_identity.functions.id]
  }

  site_config {
    minimum_tls_version                    = "1.2"
    application_insights_connection_string = azurerm_application_insights.this.connection_string
  }

  depends_on = [
    azurerm_role_assignment.functions,
    azurerm_role_assignment.storage,
    azurerm_role_assignment.telemetry,
    azurerm_storage_queue.this,
  ]

  lifecycle {
    # Azure adds this one.
    ignore_changes = [tags["hidden-link: /app-insights-resource-id"]]
  }
}

# Whenever it writes the app, the provider adds a connection string with no key, which the host prefers to the identity.
# Blanking it in app_settings would work too, but no plan would ever be clean.
resource "terraform_data" "keyless" {
  provisioner "local-exec" {
    interpreter = concat(["az", "functionapp", "config", "appsettings", "delete"], local.app_arguments, ["--setting-names"])
    command     = "AzureWebJobsStorage"
  }

  lifecycle {
    replace_triggered_by = [azurerm_function_app_flex_consumption.this]
  }
}

# The provider's zip_deploy_file posts to an endpoint that Flex Consumption lacks.
# By default az asks Azure to build a Python app again, but the bundle is already complete.
resource "terraform_data" "code" {
  triggers_replace = filesha256(var.bundle_path)

  provisioner "local-exec" {
    interpreter = concat(["az", "functionapp", "deployment", "source", "config-zip"], local.app_arguments, ["--build-remote", "false", "--src"])
    command     = abspath(var.bundle_path)
  }

  depends_on = [terraform_data.keyless]

  lifecycle {
    replace_triggered_by = [azurerm_function_app_flex_consumption.this.id]
  }
}
