metadata description = 'Which events reach the queue.'

param topicName string
param storageAccountId string
param queueName string
param deadLetterContainerName string
param ownClientId string
param followNic bool
param followIp bool
param followSnapshot bool
param followImage bool
param followRestorePoint bool
param inheritResourceGroup bool
param inheritSubscription bool

var events = loadJsonContent('shared/events.json')

var vmFilters = [
  // The portal edits tags through the Tags API, whose events name Microsoft.Resources as their provider.
  { key: 'data.operationName', operatorType: 'StringIn', values: events.vm.operations }
  { key: 'subject', operatorType: 'StringContains', values: events.vm.subjects }
  // These have tags of their own, under the VM's id.
  { key: 'subject', operatorType: 'StringNotContains', values: events.vm.notSubjects }
]

var childOperations = union(
  followNic ? events.childOperations.nic : [],
  followIp ? events.childOperations.ip : [],
  followSnapshot ? events.childOperations.snapshot : [],
  followImage ? events.childOperations.image : [],
  followRestorePoint ? events.childOperations.restorePoint : []
)

// A deployment never deletes what it leaves out, so with these roles off the subscription stays and matches nothing.
var childFilters = [
  { key: 'data.operationName', operatorType: 'StringIn', values: empty(childOperations) ? ['none'] : childOperations }
]

// One operation writes every resource's tags. A group or subscription is recognised by having no provider in its id.
var groupFilters = [
  {
    key: 'data.operationName'
    operatorType: 'StringIn'
    values: inheritResourceGroup ? events.resourceGroup.operations : ['none']
  }
  { key: 'subject', operatorType: 'StringContains', values: events.resourceGroup.subjects }
  { key: 'subject', operatorType: 'StringNotContains', values: events.resourceGroup.notSubjects }
]

var subscriptionFilters = [
  {
    key: 'data.operationName'
    operatorType: 'StringIn'
    values: inheritSubscription ? events.subscription.operations : ['none']
  }
  { key: 'subject', operatorType: 'StringContains', values: events.subscription.subjects }
  { key: 'subject', operatorType: 'StringNotContains', values: events.subscription.notSubjects }
]

// Filters can only be joined by AND, so each kind of subject has its own subscription.
var routes = [
  { name: 'tagfollow-vms', filters: vmFilters }
  { name: 'tagfollow-children', filters: childFilters }
  { name: 'tagfollow-groups', filters: groupFilters }
  { name: 'tagfollow-subscription', filters: subscriptionFilters }
]

var notOurOwnWrite = { key: 'data.claims.appid', operatorType: 'StringNotIn', values: [ownClientId] }

resource topic 'Microsoft.EventGrid/systemTopics@2022-06-15' existing = {
  name: topicName
}

resource subscriptions 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = [
  for route in routes: {
    parent: topic
    name: route.name
    properties: {
      eventDeliverySchema: 'EventGridSchema'
      filter: {
        includedEventTypes: events.types
        advancedFilters: concat(route.filters, [notOurOwnWrite])
      }
      deliveryWithResourceIdentity: {
        identity: { type: 'SystemAssigned' }
        destination: {
          endpointType: 'StorageQueue'
          properties: { resourceId: storageAccountId, queueName: queueName }
        }
      }
      deadLetterWithResourceIdentity: {
        identity: { type: 'SystemAssigned' }
        deadLetterDestination: {
          endpointType: 'StorageBlob'
          properties: { resourceId: storageAccountId, blobContainerName: deadLetterContainerName }
        }
      }
    }
  }
]

output names string[] = map(routes, route => route.name)
