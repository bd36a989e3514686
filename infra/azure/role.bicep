metadata description = 'What the functions may do in the subscription.'

targetScope = 'subscription'

param principalId string
param followNic bool
param followIp bool
param followSnapshot bool
param followImage bool
param followRestorePoint bool
param inheritResourceGroup bool
param inheritSubscription bool
param hasPins bool
param pinFilterTypes string[]

// A tag write can answer 202, and is then polled under `locations` at the resource's own provider.
// Azure cannot limit tags/write to a resource type. The alternative, disks/write, could change the disk itself.
// A pinned resource of a type that can follow a VM is read as that type, and any other through the Tags API.
var needs = loadJsonContent('shared/actions.json')

var actions = union(
  needs.disks,
  followNic ? needs.nic : [],
  followIp ? needs.ip : [],
  followSnapshot ? needs.snapshot : [],
  followImage ? needs.image : [],
  followRestorePoint ? needs.restorePoint : [],
  inheritResourceGroup ? needs.resourceGroup : [],
  inheritSubscription ? needs.subscription : [],
  hasPins ? needs.pins : [],
  empty(pinFilterTypes) ? [] : needs.pinFilters,
  contains(toLower(join(pinFilterTypes, ',')), 'microsoft.network/') ? needs.networkFilters : [],
  // ARM's list of resources silently leaves out the types that the caller may not read.
  map(pinFilterTypes, type => '${type}/read')
)

resource definition 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, 'tagfollow')
  properties: {
    // Role names are unique in a tenant.
    roleName: 'tagfollow ${subscription().subscriptionId}'
    description: 'Reads VMs and what follows them, and writes tags.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [{ actions: actions }]
  }
}

resource assignment 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(definition.id, principalId)
  properties: {
    roleDefinitionId: definition.id
    principalId: principalId
    principalType: 'ServicePrincipal'
  }
}

output definitionId string = definition.id
